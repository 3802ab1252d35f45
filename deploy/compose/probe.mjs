// A health check for an image that has no curl: exits 0 if the URL answers 2xx.
const reply = await fetch(process.argv[2]);
console.log(await reply.text());
process.exitCode = reply.ok ? 0 : 1;
