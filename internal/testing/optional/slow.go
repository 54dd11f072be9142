//go:build slow

package optional

// Seeds is how many random histories a test tries.
const Seeds = 400
