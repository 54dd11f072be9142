//go:build !slow

package optional

// Seeds is how many random histories a test tries. The tag slow brings more.
const Seeds = 60
