// Sign-up, rename and delete on PostgreSQL and `dibs serve`. A user's row exists if and only if it owns its name.
import { randomUUID } from "node:crypto";
import createClient from "openapi-fetch";
import pg from "pg";

/** @import { Client } from "openapi-fetch" */
/** @import { components, paths } from "./dibs.js" */
/** @typedef {components["schemas"]["Problem"]} Problem */

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// A connection that breaks between two queries would otherwise end the process. The next query reports it.
pool.on("error", () => {}).on("connect", (db) => db.on("error", () => {}));

/** @type {Client<paths>} */
export const dibs = createClient({
  baseUrl: process.env.DIBS_URL ?? "http://127.0.0.1:8080",
  headers: { Authorization: `Bearer ${process.env.DIBS_TOKEN}` },
  fetch: (request) => fetch(request, { signal: AbortSignal.timeout(10_000) }),
});

/** A no that is for the user to read: the name is taken, or breaks a rule. */
export class Refusal extends Error {}

/**
 * Returns the body of a 2xx reply, and throws on any other.
 * @template T
 * @param {{data?: T, error?: Problem, response: Response}} reply
 */
export function ok({ data, error, response }) {
  if (data) return data;
  if (error?.reason === "taken" || response.status === 422) throw new Refusal(error?.detail);
  throw new Error(`dibs replied ${response.status}: ${error?.detail ?? response.statusText}`);
}

/**
 * Runs work in a transaction. What it does in dibs with the ticket takes effect if and only if that commits.
 * @template T
 * @param {(db: pg.PoolClient, ticket: string) => Promise<T>} work
 */
export async function transact(work) {
  const db = await pool.connect();
  try {
    const ticket = randomUUID();
    await db.query("BEGIN");
    await db.query("INSERT INTO dibs_tickets (id) VALUES ($1)", [ticket]);
    const result = await work(db, ticket);
    await db.query("COMMIT");
    return result;
  } catch (error) {
    await db.query("ROLLBACK").catch(() => {}); // a broken connection has rolled back already
    throw error;
  } finally {
    db.release();
  }
}

/**
 * Keeps a name while an e-mail address is confirmed.
 * @param {string} name
 * @param {string} holder the sign-up's own id, such as "signup:7f3a"
 */
export const hold = async (name, holder) => ok(await dibs.POST("/v1/hold", { body: { name, owner: holder } })).name;

/** @param {{name: string, email: string, holder?: string}} form */
export const signUp = ({ name, email, holder }) =>
  transact(async (db, ticket) => {
    const id = randomUUID();
    const won = ok(await dibs.POST("/v1/claim", { body: { name, owner: id, held_by: holder, ticket } }));
    await db.query("INSERT INTO users (id, name, email) VALUES ($1, $2, $3)", [id, won.name, email]);
    return { id, name: won.name };
  });

/** @param {string} id @param {string} to */
export const rename = (id, to) =>
  transact(async (db, ticket) => {
    const [user] = (await db.query("SELECT name FROM users WHERE id = $1 FOR UPDATE", [id])).rows;
    if (!user) throw new Error(`there is no user ${id}`);
    const won = ok(await dibs.POST("/v1/rename", { body: { from: user.name, to, owner: id, ticket } }));
    await db.query("UPDATE users SET name = $1 WHERE id = $2", [won.name, id]);
    return won.name;
  });

/** @param {string} id */
export const remove = (id) =>
  transact(async (db, ticket) => {
    await db.query("DELETE FROM users WHERE id = $1", [id]);
    ok(await dibs.POST("/v1/forget", { body: { owner: id, ticket } }));
  });

/**
 * Finds whose page a name's URL is. If `moved`, redirect to `name`.
 * @param {string} name
 */
export async function resolve(name) {
  const reply = await dibs.GET("/v1/resolve", { params: { query: { name } } });
  return reply.error?.reason === "not_found" ? null : ok(reply);
}
