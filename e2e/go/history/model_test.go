package history

import (
	"testing"

	"github.com/anishathalye/porcupine"
)

func TestTheModelRefusesWhatAStoreMustNotDo(t *testing.T) {
	write := [2]any{Write{ID: "a"}, Written{2, true}}
	delivery := [2]any{Delivery{Revision: 2, ID: "a"}, nil}
	list := [2]any{List{}, Contents{2, [Keys]Object{{"a", 2}}}}
	for name, inTurn := range map[string][][2]any{
		"sound":                    {write, delivery, list},
		"a lost write":             {write, {List{}, Contents{Revision: 1}}},
		"a write on a stale read":  {write, {Write{ID: "b"}, Written{3, true}}},
		"a revision that is used":  {write, {Write{ID: "b", Key: 1}, Written{2, true}}},
		"an event ahead of time":   {delivery, write},
		"an event of no one's":     {write, {Delivery{Revision: 2, ID: "b"}, nil}},
		"an event of another kind": {write, {Delivery{Revision: 2, ID: "a", Deletes: true}, nil}},
	} {
		var operations []porcupine.Operation
		for turn, one := range inTurn {
			at := int64(2 * turn)
			operations = append(operations, porcupine.Operation{Input: one[0], Output: one[1], Call: at, Return: at + 1})
		}
		if porcupine.CheckOperations(Model, operations) != (name == "sound") {
			t.Errorf("the wrong verdict on: %s", name)
		}
	}
}
