package postgres

import "fmt"

// named lists the tables, sequences and functions of dibs's schema whose names are in $1: how GRANT names each, what a
// node needs on it, and who has what.
const named = `(
	SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE ' ELSE 'TABLE ' END || oid::regclass AS object,
		CASE relkind WHEN 'S' THEN 'SELECT, USAGE' ELSE 'SELECT, INSERT, UPDATE, DELETE' END AS needs, relowner AS owner, relacl AS acl
	FROM pg_class WHERE relnamespace = ` + here + ` AND relname = ANY($1::name[])
	UNION ALL
	SELECT 'FUNCTION ' || oid::regprocedure, 'EXECUTE', proowner, coalesce(proacl, acldefault('f', proowner))
	FROM pg_proc WHERE pronamespace = ` + here + ` AND proname = ANY($1)
) o`

const granteeName = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"

// generate runs the statements that a query returns.
func (t *tx) generate(query string, args ...any) error {
	var script, statement string
	err := t.each(query, args, []any{&statement}, func() error {
		script += statement + ";"
		return nil
	})
	if err != nil || script == "" {
		return err
	}
	return t.script(script)
}

// closeToOthers takes back what ALTER DEFAULT PRIVILEGES, or for functions PostgreSQL itself, has given to other roles.
func (t *tx) closeToOthers(objects ...string) error { return t.revoke("true", objects) }

func (t *tx) revoke(from string, objects []string) error {
	return t.generate("SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', object, "+granteeName+") FROM "+named+
		", aclexplode(acl) WHERE grantee <> owner AND "+from, objects)
}

// closeToDefaultGrantees is closeToOthers for old tables: it spares the roles that somebody chose.
func (t *tx) closeToDefaultGrantees(tables ...string) error {
	return t.revoke(`grantee IN (SELECT d.grantee FROM pg_default_acl, aclexplode(defaclacl) d
		WHERE defaclrole = owner AND defaclobjtype = 'r' AND defaclnamespace IN (0, `+here+`))`, tables)
}

// grant lets roles use objects as a node does. It leaves out what they have, so that a node which is not the owner can
// repeat it.
func (t *tx) grant(roles []string, objects ...string) error {
	if len(roles) == 0 {
		return nil
	}
	return t.generate(`SELECT format('GRANT %s ON %s TO %I', needs, object, role) FROM `+named+`, unnest($2::text[]) role
		WHERE NOT string_to_array(needs, ', ') <@ ARRAY(
			SELECT privilege_type FROM aclexplode(acl) WHERE grantee = quote_ident(role)::regrole)
		UNION ALL SELECT format('GRANT USAGE ON SCHEMA %I TO %I', current_schema, role) FROM unnest($2) role
		WHERE NOT has_schema_privilege(role, current_schema, 'USAGE')`, objects, roles)
}

// share opens objects to the roles that may use an older table: wholly to its writers, and for reading to its readers.
func (t *tx) share(like string, objects ...string) error {
	return t.generate(`SELECT format('GRANT %s ON %s TO %s', CASE privilege_type WHEN 'INSERT' THEN needs ELSE 'SELECT' END, object, `+
		granteeName+`) FROM `+named+`, pg_class c, aclexplode(relacl) WHERE c.oid = $2::text::regclass AND grantee <> relowner
		AND (privilege_type = 'INSERT' OR privilege_type = 'SELECT' AND needs <> 'EXECUTE')`, objects, like)
}

// actAsOwner makes what the transaction creates belong to the owner of a table, whichever of its members is connected.
func (t *tx) actAsOwner(table string) error {
	var owner string
	var member bool
	err := t.get("SELECT pg_get_userbyid(relowner), pg_has_role(relowner, 'MEMBER') FROM pg_class WHERE oid = $1::text::regclass",
		[]any{table}, &owner, &member)
	if err != nil {
		return err
	}
	if !member {
		return fmt.Errorf("the tables of dibs must be brought up to date by their owner: run `dibs init` as the role %q", owner)
	}
	return t.script("SET LOCAL ROLE " + quoteName(owner))
}
