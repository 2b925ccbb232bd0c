package ledger

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

const (
	now      Time = 100_000_000
	cooldown      = time.Hour
	cooled        = now + 3_600_000
)

func row(held, cooling Time, members ...Member) Row {
	return Row{Key: "sam", Members: members, HeldUntil: held, CoolingUntil: cooling}
}

func TestApply(t *testing.T) {
	a, b := Member{"Sam", "a", Owner, 0}, Member{"sam", "b", Owner, 0}
	as := func(m Member, role Role) Member { m.Role = role; return m }
	for name, c := range map[string]struct {
		op           Op
		before, want Row // want is before if nothing may change
		err          error
	}{
		"a hold on one's claim does nothing": {Op{Kind: Hold, Owner: "a", For: time.Minute}, row(0, 0, a), row(0, 0, a), nil},
		"a hold keeps the cooldown": {Op{Kind: Hold, Owner: "a", For: time.Second},
			row(0, cooled, as(a, Waiting)), row(now+1000, cooled, as(a, Waiting)), nil},
		"a hold is never shortened": {Op{Kind: Hold, Owner: "a", For: time.Second},
			row(cooled, 0, as(a, Waiting)), row(cooled, 0, as(a, Waiting)), nil},
		"held_by does not end a cooldown": {Op{Kind: Claim, Owner: "b", HeldBy: "a"},
			row(0, cooled, as(a, Waiting)), row(0, cooled, as(a, Waiting)), ErrTaken},
		"nobody is the owner of an erased name": {Op{Kind: Claim, Owner: "b"},
			row(cooled, 0, Member{Role: Waiting}), row(cooled, 0, Member{Role: Waiting}), ErrTaken},
		"a release removes only the caller": {Op{Kind: Release, Owner: "a"}, row(0, 0, a, b), row(0, 0, b, as(a, Left)), nil},
		"the last to leave starts the cooldown": {Op{Kind: Release, Owner: "b"},
			row(0, 0, b, as(a, Left)), row(0, cooled, as(b, Waiting), as(a, Left)), nil},
		"who left a shared key cannot return": {Op{Kind: Claim, Owner: "a"}, row(0, 0, b, as(a, Left)), row(0, 0, b, as(a, Left)), ErrTaken},
		"forget leaves the others":            {Op{Kind: Forget, Owner: "a"}, row(0, 0, a, b), row(0, 0, b), nil},
		"forget keeps the cooldown":           {Op{Kind: Forget, Owner: "a"}, row(0, 0, a), row(0, cooled, Member{Role: Waiting}), nil},
		"attached names are not released":     {Op{Kind: Release, Owner: "a"}, row(0, 0, as(a, Attached)), row(0, 0, as(a, Attached)), ErrAttached},
		"nor by force":                        {Op{Kind: Release, Owner: "a", Force: true}, row(0, 0, b, as(a, Attached)), row(0, 0, b, as(a, Attached)), ErrAttached},
		"force starts no cooldown":            {Op{Kind: Release, Owner: "a", Force: true}, row(0, 0, a), row(0, now, Member{Role: Waiting}), nil},
		"force ends a cooldown":               {Op{Kind: Release, Force: true}, row(0, cooled, as(a, Waiting)), row(0, now, Member{Role: Waiting}), nil},
		"force spares the next owner":         {Op{Kind: Release, Owner: "a", Force: true}, row(0, 0, b), row(0, 0, b), ErrNotOwner},
		"force for nobody spares a holder": {Op{Kind: Release, Force: true},
			row(cooled, 0, as(b, Waiting)), row(cooled, 0, as(b, Waiting)), ErrNotOwner},
		"a transfer keeps the spelling and ends the chain": {Op{Kind: Transfer, Owner: "a", To: "b"},
			row(0, 0, Member{"sam", "a", Owner, 7}), row(0, 0, b), nil},
		"a transfer can be repeated": {Op{Kind: Transfer, Owner: "a", To: "b"}, row(0, 0, b), row(0, 0, b), nil},
		"only the owner transfers":   {Op{Kind: Transfer, Owner: "a", To: "c"}, row(0, 0, b), row(0, 0, b), ErrNotOwner},
		"a hold is not transferred": {Op{Kind: Transfer, Owner: "a", To: "b"},
			row(cooled, 0, as(a, Waiting)), row(cooled, 0, as(a, Waiting)), ErrNotFound},
		"a granted claim shares with an import": {Op{Kind: Claim, Name: "sam", Owner: "b", Granted: true}, row(0, 0, a), row(0, 0, a, b), nil},
	} {
		_, changed, err := Apply(c.op, []Row{c.before}, now, cooldown)
		if got := append([]Row{c.before}, changed...); !errors.Is(err, c.err) || !got[len(got)-1].Equal(c.want) {
			t.Errorf("%s: got %+v, %v", name, changed, err)
		}
	}
}

// On shared keys too, and with any cooldown: inputs are not changed, rows keep their shape, nobody's operation takes a
// name from somebody else, and a repeat succeeds and changes nothing.
func TestInvariants(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	owners := []string{"a", "b", "c"}
	for _, cooldown := range []time.Duration{0, time.Minute, 1<<63 - 1} {
		clock, rows := now, map[string]Row{"x": {Key: "x"}, "y": {Key: "y"}}
		for step := range 20000 {
			clock += Time(rng.IntN(20_000))
			keys := []string{"xy"[rng.IntN(2):][:1], "xy"[rng.IntN(2):][:1]}
			op := Op{Kind: Kind(rng.IntN(7)), Owner: owners[rng.IntN(3)], Name: "nN"[rng.IntN(2):][:1], For: time.Minute}
			op.To, op.Force, op.Chain = owners[rng.IntN(3)], rng.IntN(3) == 0, int64(step+1)
			if op.Kind == 0 {
				rows[keys[0]], _ = Adopt(rows[keys[0]], []Entry{{Member: Member{op.Name, op.Owner, Owner, 0}}}, clock, nil)
				continue
			}
			if op.Kind != Rename {
				keys = keys[:1]
			}
			apply := func() (in []Row, out Outcome, err error) {
				var given []Row
				for _, key := range keys {
					copied := rows[key]
					copied.Members = slices.Clone(copied.Members)
					in, given = append(in, copied), append(given, rows[key])
				}
				out, changed, err := Apply(op, given, clock, cooldown)
				if !reflect.DeepEqual(in, given) || err != nil && changed != nil {
					t.Fatalf("step %d: %+v changed its input, or failed by halves", step, op)
				}
				for _, r := range changed {
					rows[r.Key] = r
				}
				return in, out, err
			}

			before, _, err := apply()
			for _, old := range before {
				r := rows[old.Key]
				for i, m := range r.Members {
					if m.Role == Waiting && i > 0 || m.Role == Left && i == 0 || i > 0 && m.Owns() && !r.Members[i-1].Owns() {
						t.Fatalf("step %d: %+v left %+v", step, op, r)
					}
				}
				for _, m := range old.Current(clock) {
					if m.Owner != op.Owner && !slices.Contains(r.Current(clock), m) {
						t.Fatalf("step %d: %+v took %+v to %+v", step, op, old, r)
					}
				}
			}
			if mereHold := op.Kind == Release && before[0].State(clock) == Held; err != nil || mereHold {
				continue
			}
			if again, out, err := apply(); err != nil || out.Changed || !again[0].Equal(rows[keys[0]]) {
				t.Fatalf("step %d: the repeat of %+v on %+v gave %+v, %v", step, op, again, out, err)
			}
		}
	}
}

func TestAdopt(t *testing.T) {
	entry := func(name, owner string, role Role, held Time) Entry {
		return Entry{Member: Member{name, owner, role, 0}, HeldUntil: held}
	}
	got, verdicts := Adopt(Row{Key: "sam"}, []Entry{
		entry("sam", "guest", Waiting, cooled), entry("sam", "guest", Waiting, cooled), entry("sam", "other", Waiting, cooled),
		entry("Sam", "", Owner, 0), entry("Sam", "a", Owner, 0), entry("Sam", "", Owner, 0), entry("Sam", "b", Owner, 0),
		entry("Sam", "a", Attached, 0), entry("sam", "guest", Waiting, cooled),
	}, now, nil)
	if want := []Verdict{Added, Present, Outranked, Displaced, Added, Present, Shared, Present, Outranked}; !slices.Equal(verdicts, want) {
		t.Errorf("verdicts %v, want %v", verdicts, want)
	}
	if !got.Equal(row(0, 0, Member{"Sam", "a", Attached, 0}, Member{"Sam", "b", Owner, 0})) {
		t.Errorf("%+v", got)
	}
}
