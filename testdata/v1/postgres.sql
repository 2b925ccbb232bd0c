
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE FUNCTION public.dibs_record() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
  old_id text;
  new_id text;
  ignored text;
BEGIN
  BEGIN
    IF TG_OP IN ('UPDATE', 'DELETE') THEN old_id := (coalesce(OLD."id"::text, '(no id)')); END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN new_id := (coalesce(NEW."id"::text, '(no id)')); END IF;
    IF current_setting('dibs.recording', true) IS DISTINCT FROM E'public.dibs_missed' THEN
      LOCK public.dibs_inbox IN ROW EXCLUSIVE MODE NOWAIT;
      INSERT INTO public.dibs_inbox (old_id, new_id) VALUES (old_id, new_id);
      ignored := set_config('dibs.recording', E'public.dibs_missed', true);
      RETURN NULL;
    END IF;
  EXCEPTION WHEN OTHERS THEN
    -- The application's write goes through. The lock tells dibs to wait for this transaction before it backfills.
    BEGIN
      ignored := pg_try_advisory_xact_lock_shared(1684628084);
      ignored := nextval(E'public.dibs_missed');
    EXCEPTION WHEN OTHERS THEN
      RAISE WARNING 'dibs could not record a change: %', SQLERRM;
    END;
    RETURN NULL;
  END;
  -- The inbox took this transaction's first mark, and is locked against change. A handler here would use up one
  -- transaction id for each row of a COPY.
  INSERT INTO public.dibs_inbox (old_id, new_id) VALUES (old_id, new_id);
  RETURN NULL;
END
$$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.dibs_attachment (
    one boolean DEFAULT true NOT NULL,
    table_name text NOT NULL,
    name_column text NOT NULL,
    id_column text NOT NULL,
    stamp text NOT NULL,
    worker bigint NOT NULL,
    worker_until timestamp with time zone NOT NULL,
    CONSTRAINT dibs_attachment_one_check CHECK (one)
);

CREATE TABLE public.dibs_inbox (
    seq bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    old_id text,
    new_id text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='2000', vacuum_truncate='false');

ALTER TABLE public.dibs_inbox ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.dibs_inbox_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.dibs_log (
    seq bigint NOT NULL,
    token bigint NOT NULL,
    at bigint NOT NULL,
    start bigint NOT NULL,
    reset boolean NOT NULL,
    keys bytea
);
ALTER TABLE ONLY public.dibs_log ALTER COLUMN keys SET STORAGE EXTERNAL;

CREATE TABLE public.dibs_meta (
    one boolean DEFAULT true NOT NULL,
    version integer NOT NULL,
    epoch bigint,
    lease_ns bigint,
    row_count bigint,
    swept bigint,
    head_seq bigint,
    head_token bigint,
    log_bytes bigint,
    written_at bigint,
    bulk_until bigint,
    expected bigint,
    rekey_token bigint,
    attached boolean DEFAULT false NOT NULL,
    CONSTRAINT dibs_meta_one_check CHECK (one)
);

CREATE SEQUENCE public.dibs_missed
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE public.dibs_names (
    seq bigint NOT NULL,
    role smallint DEFAULT 1 NOT NULL,
    key bytea NOT NULL,
    name text,
    owner text,
    held_until bigint,
    cooling_until bigint,
    others text
);

CREATE TABLE public.dibs_owners (
    id bytea NOT NULL,
    key bytea NOT NULL
);

CREATE TABLE public.dibs_rules (
    one boolean DEFAULT true NOT NULL,
    toml text,
    key_version text,
    CONSTRAINT dibs_rules_one_check CHECK (one)
);

CREATE TABLE public.users (
    id bigint NOT NULL,
    name text
);

COPY public.dibs_attachment (one, table_name, name_column, id_column, stamp, worker, worker_until) FROM stdin;
t	public.users	name	id	{"Recorder":"57411:6862:57393:57393:57401:6862:57345:1:public:id","Tables":{"57385":{"Triggers":"57414:6862:A: 57412:6862:A: 57415:6862:A 57413:6862:A ","File":0}},"Doubted":false}	6302864254629271705	2001-01-01 00:00:00+00
\.

COPY public.dibs_inbox (seq, at, old_id, new_id) FROM stdin;
1	2001-01-01 00:00:00+00	\N	21
\.

COPY public.dibs_log (seq, token, at, start, reset, keys) FROM stdin;
1	7220474413669994723	0	0	f	\N
2	3176883197914166369	978307200000	0	f	\N
3	1361089058671357711	978307200000	64	f	\\x066f276e65696c096f776e65726c6573730373616d047a6fc3ab
4	3433579189653265789	978307200000	154	f	\N
5	6125612673793999891	978307200000	218	f	\\x07636f6f6c696e670468656c64
6	851443713971477747	978307200000	295	f	\\x05726f62696e
7	5618937894486694583	978307200000	365	f	\\x0772657469726564
8	2035145274163991771	978307200000	437	f	\\x0772657469726564
9	5803542378162823387	978307200000	509	f	\\x06657261736564
10	3682925315897819029	978307200000	580	f	\\x06657261736564
11	2744546600871776007	978307200000	651	f	\\x066c6170736564
12	5480798640865223437	978307200000	722	f	\N
13	3647619739846540449	978307200000	786	f	\N
14	4854825306482746529	978307200000	850	f	\N
15	2602705241614676857	978307200000	914	f	\\x086d6972726f726564
16	5669873829457139523	978307200000	987	f	\N
\.

COPY public.dibs_meta (one, version, epoch, lease_ns, row_count, swept, head_seq, head_token, log_bytes, written_at, bulk_until, expected, rekey_token, attached) FROM stdin;
t	1	3929841952146863797	40000000	11	0	16	5669873829457139523	1051	978307200000	978307200000	11	0	t
\.

COPY public.dibs_names (seq, role, key, name, owner, held_until, cooling_until, others) FROM stdin;
3	1	\\x6f276e65696c	\N	3	\N	\N	\N
3	1	\\x6f776e65726c657373	\N	\N	\N	\N	\N
3	1	\\x73616d	Sam	1	\N	\N	[{"name":"sam","owner":"2","role":1}]
3	1	\\x7a6fc3ab	Zoë	4	\N	\N	\N
5	3	\\x636f6f6c696e67	\N	6	\N	7289654400000	\N
5	3	\\x68656c64	\N	guest	7258118400000	\N	\N
6	1	\\x726f62696e	r0bin	5	\N	\N	\N
8	3	\\x72657469726564	\N	7	\N	9223372036854775807	\N
10	3	\\x657261736564		\N	\N	9223372036854775807	\N
15	2	\\x6d6972726f726564	Mirrored	20	\N	\N	\N
11	3	\\x6c6170736564	\N	guest	978307200000	\N	\N
\.

COPY public.dibs_owners (id, key) FROM stdin;
\\x31	\\x73616d
\\x32	\\x73616d
\\x33	\\x6f276e65696c
\\x34	\\x7a6fc3ab
\\x36	\\x636f6f6c696e67
\\x6775657374	\\x68656c64
\\x35	\\x726f62696e
\\x37	\\x72657469726564
\\x6775657374	\\x6c6170736564
\\x3230	\\x6d6972726f726564
\.

COPY public.dibs_rules (one, toml, key_version) FROM stdin;
t	preset = "none"\n\nmin_length = 3\nmax_length = 30\ncharacters = "0-9a-z"\nseparators = "-._"\nscripts = []\n\nignored = ""\nlookalikes = "digits"\n\ncooldown = "forever"\nhold = "15m"\n\nreserved = [\n  "about", "abuse", "account", "accounts", "admin", "administrator",\n  "admins", "ads.txt", "anonymous", "api", "app", "assets",\n  "auth", "autoconfig", "autodiscover", "billing", "blog", "callback",\n  "cart", "cdn", "checkout", "contact", "crossdomain.xml", "customerservice",\n  "dashboard", "deleted", "dns", "do-not-reply", "docs", "donotreply",\n  "download", "downloads", "edit", "email", "everyone", "explore",\n  "false", "faq", "favicon.ico", "feed", "ftp", "graphql",\n  "guest", "health", "help", "helpdesk", "home", "hostmaster",\n  "humans.txt", "images", "imap", "index", "index.html", "info",\n  "invite", "isatap", "jobs", "legal", "localhost", "login",\n  "logout", "mail", "mailer-daemon", "marketing", "media", "messages",\n  "metrics", "moderator", "moderators", "mta-sts", "new", "news",\n  "no-reply", "no_reply", "nobody", "noc", "noreply", "notifications",\n  "null", "oauth", "official", "operator", "owner", "password",\n  "pop3", "postmaster", "pricing", "privacy", "profile", "register",\n  "robots.txt", "root", "rss", "sales", "search", "security",\n  "security.txt", "settings", "sign-in", "sign-out", "sign-up", "signin",\n  "signout", "signup", "sitemap.xml", "smtp", "ssladmin", "sso",\n  "staff", "static", "status", "superuser", "support", "sysadmin",\n  "system", "terms", "true", "undefined", "unknown", "upload",\n  "uploads", "usenet", "user", "username", "users", "uucp",\n  "verify", "webhooks", "webmaster", "wpad", "www",\n]\n	unicode=15.0.0 ignored="" lookalikes=digits
\.

COPY public.users (id, name) FROM stdin;
20	Mirrored
21	pending
\.

SELECT pg_catalog.setval('public.dibs_inbox_seq_seq', 1, true);

SELECT pg_catalog.setval('public.dibs_missed', 1, false);

ALTER TABLE ONLY public.dibs_attachment
    ADD CONSTRAINT dibs_attachment_pkey PRIMARY KEY (one);

ALTER TABLE ONLY public.dibs_inbox
    ADD CONSTRAINT dibs_inbox_pkey PRIMARY KEY (seq, at);

ALTER TABLE ONLY public.dibs_log
    ADD CONSTRAINT dibs_log_pkey PRIMARY KEY (seq);

ALTER TABLE ONLY public.dibs_meta
    ADD CONSTRAINT dibs_meta_pkey PRIMARY KEY (one);

ALTER TABLE ONLY public.dibs_names
    ADD CONSTRAINT dibs_names_pkey PRIMARY KEY (key);

ALTER TABLE ONLY public.dibs_owners
    ADD CONSTRAINT dibs_owners_pkey PRIMARY KEY (id, key);

ALTER TABLE ONLY public.dibs_rules
    ADD CONSTRAINT dibs_rules_pkey PRIMARY KEY (one);

ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);

CREATE INDEX dibs_names_lapse ON public.dibs_names USING btree (GREATEST(held_until, cooling_until, (0)::bigint)) WHERE (role = 3);

CREATE TRIGGER dibs_delete AFTER DELETE ON public.users FOR EACH ROW WHEN (((old.id IS NULL) OR true)) EXECUTE FUNCTION public.dibs_record();

ALTER TABLE public.users ENABLE ALWAYS TRIGGER dibs_delete;

CREATE TRIGGER dibs_insert AFTER INSERT ON public.users FOR EACH ROW WHEN ((new.name IS NOT NULL)) EXECUTE FUNCTION public.dibs_record();

ALTER TABLE public.users ENABLE ALWAYS TRIGGER dibs_insert;

CREATE TRIGGER dibs_truncate AFTER TRUNCATE ON public.users FOR EACH STATEMENT EXECUTE FUNCTION public.dibs_record();

ALTER TABLE public.users ENABLE ALWAYS TRIGGER dibs_truncate;

CREATE TRIGGER dibs_update AFTER UPDATE ON public.users FOR EACH ROW WHEN ((((old.name COLLATE "C") IS DISTINCT FROM new.name) OR (old.id IS DISTINCT FROM new.id))) EXECUTE FUNCTION public.dibs_record();

ALTER TABLE public.users ENABLE ALWAYS TRIGGER dibs_update;

