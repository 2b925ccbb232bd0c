package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/dibs/dibs/internal/store"
)

// createLock is the advisory lock that orders nodes which start at once: "dibs" in ASCII.
const createLock = 0x64696273

// setUp runs fn, for as long as it takes, while no other node sets anything up.
func (s *Store) setUp(ctx context.Context, fn func(*tx) error) error {
	return s.transact(ctx, func(t *tx) error {
		t.queue(noTimeouts)
		t.queue("SET LOCAL idle_in_transaction_session_timeout = '1min'") // a node that is stopped lets the others in
		t.queue("SELECT pg_advisory_xact_lock($1)", createLock)
		if err := t.flush(); err != nil {
			return err
		}
		return fn(t)
	})
}

// here is the oid of dibs's schema. Queries of the catalogue use it where to_regclass could answer from a cache that is
// older than the lock.
const here = "(SELECT oid FROM pg_namespace WHERE nspname = current_schema)"

// count returns how many of these tables, indexes and functions exist.
func (t *tx) count(names ...string) (n int, err error) {
	err = t.get(`SELECT (SELECT count(*) FROM pg_class WHERE relnamespace = `+here+` AND relname = ANY($1::name[])) +
		(SELECT count(*) FROM pg_proc WHERE pronamespace = `+here+` AND proname = ANY($1))`, []any{names}, &n)
	return n, err
}

// requireKeys fails unless all these tables have their primary keys, which a restore makes after it has loaded them.
func (t *tx) requireKeys(tables ...string) error {
	n, err := t.count(column(tables, func(table *string) string { return *table + "_pkey" })...)
	if err == nil && n < len(tables) {
		return errRestoring
	}
	return err
}

func (s *Store) prepare(ctx context.Context, setup store.Setup) (created bool, err error) {
	err = s.setUp(ctx, func(t *tx) error {
		tables, err := t.count(guarded...)
		switch {
		case err != nil:
		case tables > 0:
			err = t.adopt(setup)
		case setup.Create:
			created, err = true, t.create(setup)
		default:
			err = s.missing()
		}
		if err == nil && setup.Create {
			err = t.grant(setup.Grant, slices.Concat(objects, feedObjects)...)
		}
		if err == nil {
			_, err = t.readMeta()
		}
		return err
	})
	switch {
	case code(err) != noPrivilege:
	case created:
		err = fmt.Errorf("%w (this role needs CREATE on the schema %q, or a schema of its own on the search_path)", err, s.schema)
	default:
		err = fmt.Errorf("%w (the owner of dibs's tables can open them to a role with `dibs init --grant ROLE`)", err)
	}
	return created, err
}

func (s *Store) missing() error {
	if len(s.found) > 0 && s.found[0] != s.schema {
		return fmt.Errorf("%w in the schema %q, which is first on the search_path; there is one in %q, so put that first",
			store.ErrMissing, s.schema, s.found[0])
	}
	return fmt.Errorf("%w: the schema %q has no table dibs_meta", store.ErrMissing, s.schema)
}

// requireRoom fails unless tables can be made that hold any text.
func (t *tx) requireRoom() error {
	var encoding string
	var usable bool
	err := t.get("SELECT current_setting('server_encoding'), current_schema IS NOT DISTINCT FROM $1", []any{t.store.schema}, &encoding, &usable)
	switch {
	case err != nil:
		return err
	case !usable:
		return fmt.Errorf("the schema %q does not exist, or this role may not use it: make it with CREATE SCHEMA", t.store.schema)
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("its encoding is %s, which cannot hold every name: use a UTF8 database", encoding)
	}
	return nil
}

func (t *tx) create(setup store.Setup) error {
	if err := t.requireRoom(); err != nil {
		return err
	}
	if err := t.script("DROP TABLE IF EXISTS dibs_reports;" + createBase + createRest); err != nil {
		return err
	}
	t.queue("INSERT INTO dibs_meta (version) VALUES ($1)", store.SchemaVersion)
	t.putHead(store.Meta{Head: store.Cursor{Seq: 1, Token: store.NewToken()}, Epoch: store.NewToken()}, false)
	if err := t.finish(setup, nil); err != nil {
		return err
	}
	return t.closeToOthers(objects...)
}

// putHead makes an entry without keys, or gives its totals to one that version 1 made.
func (t *tx) putHead(m store.Meta, reset bool) {
	t.queue(`INSERT INTO dibs_log (seq, token, at, reset, epoch, added, removed, log_bytes)
		VALUES ($1, $2, date_part('epoch', clock_timestamp()) * 1000, $3, $4, $5, $6, $7)
		ON CONFLICT (seq) DO UPDATE SET (epoch, added, removed, log_bytes) = ($4, $5, $6, $7)`,
		m.Head.Seq, m.Head.Token, reset, m.Epoch, m.Added, m.Removed, m.LogBytes)
}

// finish stores the first records, guards the tables and seals them.
func (t *tx) finish(setup store.Setup, old *store.Version1) error {
	if setup.Records != nil {
		t.insertRecords(setup.Records(old), comingSeq+" - 1")
	}
	return t.script(createFunctions + createGuards() + "UPDATE dibs_meta SET seal = (SELECT stamp FROM (" + metaSelect + ") m)")
}

// adopt brings tables that are there, all or some, up to date.
func (t *tx) adopt(setup store.Setup) error {
	var version int
	if err := t.get("SELECT version FROM dibs_meta", nil, &version); err != nil {
		return err
	}
	if version == 1 {
		return t.migrate(setup)
	}
	if err := store.CheckVersion(version); err != nil || !setup.Create {
		return err
	}
	return t.repair()
}

// repair puts back the functions that a dump of tables leaves out, and the guards. ENABLE TRIGGER, as at the end of a
// restore with --disable-triggers, leaves guards that work but are no longer ALWAYS.
func (t *tx) repair() error {
	if err := t.requireKeys(guarded...); err != nil {
		return err
	}
	var always int
	var mine bool
	err := t.get("SELECT (SELECT count(*) FROM "+guards+" AND tgenabled = 'A'), pg_has_role(relowner, 'MEMBER') "+
		"FROM pg_class WHERE oid = 'dibs_meta'::regclass", nil, &always, &mine)
	if err != nil || !mine {
		return err
	}
	n, err := t.count(functions...)
	if err != nil || always == len(guarded) && n == len(functions) {
		return err
	}
	if err := t.actAsOwner("dibs_meta"); err != nil {
		return err
	}
	// Writers take dibs_meta first.
	if err := t.script("LOCK dibs_meta IN EXCLUSIVE MODE;" + createFunctions + createGuards()); err != nil {
		return err
	}
	if n == len(functions) {
		return nil
	}
	if err := t.closeToOthers(functions...); err != nil {
		return err
	}
	return t.share("dibs_names", functions...)
}
