// node_test.go starts PostgreSQL and dibs, and runs these.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { dibs, hold, ok, pool, Refusal, remove, rename, resolve, signUp, transact } from "./accounts.js";

after(() => pool.end());

/** @param {string[]} args */
const node = (...args) => promisify(execFile)(process.execPath, args);

/** @param {string} name */
const lookup = async (name) => (await dibs.GET("/v1/lookup", { params: { query: { name } } })).data;

/**
 * Checks that the table has one row with any of the names, and that it owns its own.
 * @param {string[]} names
 */
async function assertOneOwner(...names) {
  const { rows } = await pool.query("SELECT id, name FROM users WHERE name = ANY($1)", [names]);
  assert.equal(rows.length, 1);
  const record = await lookup(rows[0].name);
  assert.deepEqual([record?.name, record?.owner, record?.state], [rows[0].name, rows[0].id, "claimed"]);
}

test("the command signs a user up, once", async () => {
  assert.match((await node("signup.js", "Robin", "robin@example.com")).stdout, /name: 'robin'/);
  await assert.rejects(node("signup.js", "r0bin", "other@example.com"), { code: 1, stderr: "That name is taken.\n" });
  await assert.rejects(node("signup.js", "x", "other@example.com"), { code: 1, stderr: /at least 3/ });
  await assertOneOwner("robin", "r0bin", "x");
});

test("of many lookalikes at once, one wins", async () => {
  const names = ["oslo", "0slo", "osl0", "0sl0", "os1o", "0s1o", "os10", "0s10"];
  const results = await Promise.allSettled(names.map((name) => signUp({ name, email: `${name}@example.com` })));
  assert.equal(results.filter((r) => r.status === "rejected" && r.reason instanceof Refusal).length, names.length - 1);
  await assertOneOwner(...names);
});

test("a hold is for its holder", async () => {
  assert.equal(await hold("Maria", "signup:1"), "maria");
  await assert.rejects(signUp({ name: "maria", email: "m1@example.com" }), Refusal);
  await signUp({ name: "maria", email: "m2@example.com", holder: "signup:1" });
  await assertOneOwner("maria");
});

test("an INSERT that fails leaves the name free", async () => {
  await signUp({ name: "first", email: "same@example.com" });
  await assert.rejects(signUp({ name: "second", email: "same@example.com" }), { constraint: "users_email_key" });
  assert.equal(await lookup("second"), undefined);
  await signUp({ name: "second", email: "second@example.com" });
  await assertOneOwner("second");
});

test("a process that is killed after its claim leaves the name free", async () => {
  const script = `
    import { dibs, ok, transact } from "./accounts.js";
    await transact(async (_, ticket) => {
      ok(await dibs.POST("/v1/claim", { body: { name: "phoenix", owner: "dead", ticket } }));
      process.kill(process.pid, "SIGKILL");
    });`;
  await assert.rejects(node("--input-type=module", "--eval", script), { signal: "SIGKILL" });
  await signUp({ name: "phoenix", email: "phoenix@example.com" });
  await assertOneOwner("phoenix");
});

test("a connection that breaks after the claim leaves the name free", async () => {
  const broken = transact(async (db, ticket) => {
    const { rows } = await db.query("SELECT pg_backend_pid() AS pid");
    assert.ok(ok(await dibs.POST("/v1/claim", { body: { name: "severed", owner: "cut", ticket } })).pending);
    const ended = new Promise((done) => db.once("end", () => done(null)));
    await pool.query("SELECT pg_terminate_backend($1)", [rows[0].pid]);
    await ended;
  });
  await assert.rejects(broken, /not queryable/);
  await signUp({ name: "severed", email: "severed@example.com" });
  await assertOneOwner("severed");
});

test("an old name leads to the new one until the user is deleted", async () => {
  const { id } = await signUp({ name: "wren", email: "wren@example.com" });
  await assert.rejects(rename(id, "admin"), Refusal);
  assert.equal(await rename(id, "Finch"), "finch");
  await assertOneOwner("wren", "finch");
  assert.deepEqual(await resolve("wren"), { name: "finch", owner: id, moved: true });

  await remove(id);
  assert.equal((await pool.query("SELECT FROM users WHERE id = $1", [id])).rowCount, 0);
  assert.deepEqual([await resolve("wren"), await resolve("finch")], [null, null]);
  assert.equal((await lookup("finch"))?.state, "cooling");
});
