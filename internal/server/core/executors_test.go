package core

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
)

func TestGatesHandOutTurns(t *testing.T) {
	const s = time.Second
	paced, free := bus.Gate{Key: "paced", Interval: s}, bus.Gate{Key: "free"}
	g := gates{}
	for _, c := range []struct {
		what string
		at   time.Duration
		call wire.Call
		wait time.Duration
	}{
		{"the first call", 0, wire.Permit{Gate: paced}, 0},
		{"the second", 0, wire.Permit{Gate: paced}, s},
		{"the third", 0, wire.Permit{Gate: paced}, 2 * s},
		{"another model", 0, wire.Permit{Gate: free}, 0},
		{"the second, at its turn", s, wire.Permit{Gate: paced, Reserved: true}, 0},
		{"a Retry-After", s, wire.Throttle{Gate: paced, For: 9 * s}, 0},
		{"a shorter one", s, wire.Throttle{Gate: paced, For: s}, 0},
		{"the third, whose turn is now closed", 2 * s, wire.Permit{Gate: paced, Reserved: true}, 8 * s},
		{"the fourth", 2 * s, wire.Permit{Gate: paced}, 9 * s},
		{"after a quiet time", 60 * s, wire.Permit{Gate: paced}, 0},
		{"which saved no turns up", 60 * s, wire.Permit{Gate: paced}, s},
		{"an absurd Retry-After", 60 * s, wire.Throttle{Gate: free, For: 1 << 62}, 0},
		{"which is cut", 60 * s, wire.Permit{Gate: free}, time.Hour},
	} {
		now := time.Unix(0, 0).Add(c.at)
		if throttle, ok := c.call.(wire.Throttle); ok {
			g.throttle(now, throttle)
		} else if wait, _ := g.admit(now, c.call.(wire.Permit)); wait != c.wait {
			t.Errorf("%s waits %s, want %s", c.what, wait, c.wait)
		}
	}
}

func TestOnlyIdleGatesAreForgotten(t *testing.T) {
	g := gates{}
	now, closed := time.Unix(0, 0), bus.Gate{Key: "closed"}
	g.throttle(now, wire.Throttle{Gate: closed, For: time.Minute})
	for i := range 2 * mostGates {
		g.admit(now.Add(time.Duration(i)), wire.Permit{Gate: bus.Gate{Key: fmt.Sprint(i)}})
	}
	if wait, _ := g.admit(now, wire.Permit{Gate: closed}); len(g) > mostGates+1 || wait != time.Minute {
		t.Errorf("%d gates are kept, and the closed one has a wait of %s", len(g), wait)
	}
}

func TestAskingAtAClosedGateTakesNoTurn(t *testing.T) {
	g := gates{}
	now, ask := time.Unix(0, 0), wire.Permit{Gate: bus.Gate{Key: "m", Interval: time.Second}, IfOpen: true}
	g.throttle(now, wire.Throttle{Gate: ask.Gate, For: time.Minute})
	got := fmt.Sprintln(g.admit(now, ask))
	for range 2 {
		got += fmt.Sprintln(g.admit(now.Add(time.Minute), ask))
	}
	if want := "1m0s true\n0s false\n1s false\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// bounded are the fields of a task that hold names and ids.
var bounded = []string{"Run", "Step", "Role", "Key", "ID", "Feedback.Review", "Severity", "Workspace"}

// inflate fills each text in v in turn, and calls check with its path while it is full.
func inflate(v reflect.Value, path, text string, check func(path string)) {
	defer v.SetZero()
	switch t := v.Type(); {
	case reflect.TypeFor[string]().ConvertibleTo(t):
		v.Set(reflect.ValueOf(text).Convert(t))
		check(path)
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		inflate(v.Elem(), path, text, check)
	case t.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		inflate(v.Index(0), path, text, check)
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(reflect.ValueOf("key"), reflect.ValueOf(text).Convert(t.Elem()))
		check(path)
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			field := t.Field(i).Name
			if t.Field(i).IsExported() && !slices.Contains(bounded, field) && !slices.Contains(bounded, t.Name()+"."+field) {
				inflate(v.Field(i), path+"."+field, text, check)
			}
		}
	}
}

func TestEveryLargePartOfATaskIsCounted(t *testing.T) {
	var task bus.Task
	text, checked := strings.Repeat("x", 1000), 0
	inflate(reflect.ValueOf(&task).Elem(), "Task", text, func(path string) {
		checked++
		if taskSize(&task) < len(text) {
			t.Errorf("%s is not counted", path)
		}
	})
	if checked < 20 {
		t.Errorf("only %d parts were checked", checked)
	}
}
