// The official ACP client, worked by JSON Lines on standard input. Its arguments are the agent's command.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { client, methods, ndJsonStream } from "@agentclientprotocol/sdk";

const print = (message) => console.log(JSON.stringify(message));
const agent = spawn(process.argv[2], process.argv.slice(3), { stdio: ["pipe", "pipe", "inherit"] });
agent.on("exit", (code) => (process.exitCode = code ?? 1));

let answer;
const relay = (kind) => ({ params }) =>
  new Promise((resolve) => {
    answer = resolve;
    print({ [kind]: params });
  });

await client({ name: "test-editor" })
  .onNotification(methods.client.session.update, ({ params }) => print({ update: params.update }))
  .onRequest(methods.client.session.requestPermission, relay("permission"))
  .onRequest(methods.client.elicitation.create, relay("form"))
  .connectWith(ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (connection) => {
    for await (const line of createInterface(process.stdin)) {
      const order = JSON.parse(line);
      if (order.answer) answer(order.answer);
      else if (order.notify) await connection.notify(order.notify, order.params);
      else connection.request(order.request, order.params).then(
        (result) => setImmediate(print, { result }),
        (error) => print({ error: error.message }),
      );
    }
  });
agent.stdin.end();
