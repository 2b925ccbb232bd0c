package mirror_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/dibs/dibs"
	"github.com/dibs/dibs/internal/pgtest"
)

// confirm gives a restored dump the stamp that version 1 would store after its backfill.
const confirm = `UPDATE dibs_attachment SET stamp = json_build_object(
	'Recorder', (SELECT concat_ws(':', p.oid, p.xmin, 'dibs_inbox'::regclass::oid, pg_relation_filenode('dibs_inbox'), q.oid, q.xmin,
			'dibs_meta'::regclass::oid, (SELECT last_value + is_called::int FROM dibs_missed), 'public', 'id')
		FROM pg_proc p, pg_class q WHERE proname = 'dibs_record' AND relname = 'dibs_missed'),
	'Tables', json_build_object('users'::regclass::oid, json_build_object('Triggers', (
		SELECT string_agg(concat_ws(':', oid, xmin, tgenabled) || CASE WHEN tgname ~ 'insert|delete' THEN ': ' ELSE ' ' END, '' ORDER BY tgname)
		FROM pg_trigger))));`

// version1 runs statements on a database of that version, and then opens it. Its table users has the row 20, "Mirrored",
// and the row 21, "pending", whose mark waits.
func version1(t *testing.T, statements string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{T: t, url: pgtest.URL(t)}
	dump, err := os.ReadFile("../../../testdata/v1/postgres.sql")
	r.must(err)
	psql := pgtest.Shared(t).Command("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", r.url)
	psql.Stdin = bytes.NewReader(dump)
	if out, err := psql.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r.app = r.connect(pgtest.Role)
	r.exec(confirm + statements)
	r.Registry = r.openAs(dibs.Config{DB: r.url, NoFilter: true})
	return r
}

func TestMigrationWithChangesWaiting(t *testing.T) {
	r := version1(t, "UPDATE users SET name = 'moved' WHERE id = 20; INSERT INTO users VALUES (22, 'newer'), (23, NULL)")
	before := r.stamps()
	r.expect("mirrored", "cooling 20", "moved", "claimed 20", "pending", "claimed 21", "newer", "claimed 22")
	r.exec("UPDATE users SET name = 'again' WHERE id = 20; DELETE FROM users WHERE id = 21")
	r.expect("again", "claimed 20", "pending", "cooling 21")
	if got, want := r.story("mirrored"), "leads to again; attach rename 20 Mirrored moved"; got != want {
		t.Errorf("mirrored %s, want: %s", got, want)
	}
	if r.expectFindings(); r.stamps() != before {
		t.Fatal("the table was read anew")
	}
	r.exec(orgsTable)
	r.attach(orgs)
	r.expectDetach(dibs.DetachOptions{}, "public.users, public.orgs", 2)
	r.expectNothingLeft()
}

func TestMigrationOfAnAttachmentThatMissedChanges(t *testing.T) {
	const insert = "INSERT INTO users VALUES (22, 'unseen');"
	for name, fault := range map[string]string{
		"triggers off":  "ALTER TABLE users DISABLE TRIGGER USER;" + insert + "ALTER TABLE users ENABLE TRIGGER USER",
		"inbox emptied": insert + "TRUNCATE dibs_inbox",
		"table emptied": "TRUNCATE users;" + insert + "INSERT INTO users VALUES (21, 'pending')",
		"inbox dropped": "DROP TABLE dibs_inbox;" + insert,
	} {
		t.Run(name, func(t *testing.T) {
			r := version1(t, fault)
			if name == "inbox dropped" {
				r.expectNoAnswer("is missing")
				r.attach(users)
			}
			r.expect("unseen", "claimed 22", "pending", "claimed 21")
			r.expectFindings()
		})
	}
}

func TestMigrationOfAKeyWithMoreRows(t *testing.T) {
	r := version1(t, `INSERT INTO users VALUES (22, 'mirrored'), (23, 'mirrored'); DELETE FROM dibs_inbox WHERE new_id > '21';
		UPDATE dibs_names SET others = '[{"Name":"mirrored","Owner":"(more rows)","Role":2}]' WHERE owner = '20'`)
	r.expectSoon("mirrored", "claimed 20 22 23")
	r.exec("DELETE FROM users WHERE id <> 21")
	r.expect("mirrored", "cooling 23")
}

func TestNamesThatAKilledDetachOfVersion1Left(t *testing.T) {
	r := version1(t, `DROP FUNCTION dibs_record CASCADE; DROP TABLE dibs_attachment, dibs_inbox; DROP SEQUENCE dibs_missed;
		UPDATE dibs_meta SET attached = false`)
	var found []dibs.Finding
	_, err := inTime(r, func() (dibs.VerifySummary, error) {
		found = nil
		return r.Verify(t.Context(), dibs.VerifyOptions{Report: func(f dibs.Finding) { found = append(found, f) }})
	})
	if r.must(err); len(found) != 1 || found[0].Kind != "stranded" || found[0].Members[0].Owner != "20" {
		t.Fatalf("verify lists %+v", found)
	}
	r.expectDetach(dibs.DetachOptions{}, "", 1)
	_, err = r.Release(t.Context(), dibs.ReleaseRequest{Name: "mirrored", Owner: "20"})
	r.must(err)
	r.expectFindings()
}
