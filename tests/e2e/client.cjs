// Lists tools and makes calls with an official TypeScript SDK client, which validates each result.
// Usage: node client.cjs 1|2 URL CALLS_AS_JSON. Prints the results as JSON.
const [major, url, calls] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  major === "1"
    ? {
        ...require("@modelcontextprotocol/sdk/client/index.js"),
        ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
      }
    : require("@modelcontextprotocol/client");

async function main() {
  const client = new Client({ name: "typescript-tests", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  await client.listTools();
  const results = {};
  for (const [label, [name, args]] of Object.entries(JSON.parse(calls))) {
    results[label] = await client.callTool({ name, arguments: args }).catch((error) => ({ rejected: String(error) }));
  }
  await client.close();
  console.log(JSON.stringify(results));
}

main();
