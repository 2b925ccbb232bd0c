// node signup.js NAME EMAIL
import { pool, Refusal, signUp } from "./accounts.js";

const [name = "", email = ""] = process.argv.slice(2);
try {
  if (!email) throw new Refusal("Usage: node signup.js NAME EMAIL");
  console.log(await signUp({ name, email }));
} catch (error) {
  console.error(error instanceof Refusal ? error.message : error);
  process.exitCode = 1;
}
await pool.end();
