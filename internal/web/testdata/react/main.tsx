import "dibs-field/react";
import type { Check } from "dibs-field";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";

const endpoint = new URLSearchParams(location.search).get("endpoint") ?? "";
const messages = { taken: "Somebody has {name}." };

function SignUp() {
  const [name, setName] = useState("");
  const [scope, setScope] = useState<string>();
  const [check, setCheck] = useState<Check>();
  const [sent, setSent] = useState("");
  return (
    <form action={(form) => setSent(String(form.get("name")))}>
      <label htmlFor="name">Username</label>
      <dibs-field endpoint={endpoint} scope={scope} delay={30} messages={messages} ondibs-check={(event) => setCheck(event.detail)}>
        <input id="name" name="name" value={name} onChange={(event) => setName(event.target.value.toLowerCase())} />
      </dibs-field>
      <button id="send">Send</button>
      <button id="fill" type="button" onClick={() => setName("maria")}>Fill in</button>
      <button id="move" type="button" onClick={() => setScope("empty")}>Change team</button>
      <p id="seen">{[name, check?.source, sent].join(" | ")}</p>
    </form>
  );
}

createRoot(document.getElementById("root")!).render(<StrictMode><SignUp /></StrictMode>);

// The types must also refuse what is wrong.
export const mistakes = () => [
  // @ts-expect-error
  <dibs-field delay={true} />,
  // @ts-expect-error
  document.querySelector("dibs-field")?.result?.owner,
  // @ts-expect-error
  document.addEventListener("dibs-pick", (event) => event.detail.status),
];
