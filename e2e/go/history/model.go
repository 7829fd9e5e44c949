// Package history checks with Porcupine what clients and watchers of a store have seen.
package history

import (
	"fmt"

	"github.com/anishathalye/porcupine"
)

// Keys is how many the clients contend for.
const Keys = 4

// Object is the zero value for a key that is absent.
type Object struct {
	Value    string
	Revision int64
}

// Contents is all of the store at a revision.
type Contents struct {
	Revision int64
	Objects  [Keys]Object
}

// Write puts its ID under the key, or deletes the key, if that was last changed at the revision Expects.
type Write struct {
	ID      string
	Key     int
	Expects int64
	Deletes bool
}

// Written is the store's revision after a Write, and whether that took effect.
type Written struct {
	Revision  int64
	Succeeded bool
}

// List reads everything, and is answered with Contents.
type List struct{}

// Delivery is a Write that reached a watcher, with its revision.
type Delivery struct {
	Revision int64
	ID       string
	Key      int
	Deletes  bool
}

// Each state points at the one before, so the chain is the log.
type state struct {
	Contents
	change Delivery
	before *state
}

func (s *state) at(revision int64) *state {
	for s != nil && s.Revision > revision {
		s = s.before
	}
	return s
}

func step(s *state, input, output any) (bool, *state) {
	switch input := input.(type) {
	case List:
		return output == s.Contents, s
	case Delivery:
		then := s.at(input.Revision)
		return then != nil && then.change == input, s
	case Write:
		if s.Objects[input.Key].Revision != input.Expects {
			return output == Written{s.Revision, false}, s
		}
		next := &state{s.Contents, Delivery{s.Revision + 1, input.ID, input.Key, input.Deletes}, s}
		next.Revision++
		next.Objects[input.Key] = Object{input.ID, next.Revision}
		if input.Deletes {
			next.Objects[input.Key] = Object{}
		}
		return output == Written{next.Revision, true}, next
	}
	panic(fmt.Sprintf("no such operation: %T", input))
}

// Model is a store that starts empty, at revision 1.
var Model = porcupine.Model{
	Init: func() any { return &state{Contents: Contents{Revision: 1}} },
	Step: func(s, input, output any) (bool, any) { return step(s.(*state), input, output) },
	// A write's answer names its revision, so two orders of the same operations have the same log.
	Equal: func(a, b any) bool { return a.(*state).Contents == b.(*state).Contents },
}
