// Serves the HTTP/1 server at the given URL over HTTP/2, and prints its own URL.
"use strict";

const http = require("node:http");
const http2 = require("node:http2");

const server = http2.createServer((request, response) => {
  const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !name.startsWith(":")));
  const upstream = http.request(process.argv[2] + request.url, { method: request.method, headers }, (reply) => {
    delete reply.headers["transfer-encoding"];
    reply.pipe(response.writeHead(reply.statusCode, reply.headers));
  });
  request.pipe(upstream);
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
