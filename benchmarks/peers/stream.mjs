// sitemap.js at its fastest: no checks, full files, and each file collected before gzip at level 1 on another thread.
import { writeFile } from "node:fs/promises";
import { once } from "node:events";
import { promisify } from "node:util";
import zlib from "node:zlib";
import pg from "pg";
import Cursor from "pg-cursor";
import { SitemapStream } from "sitemap";

const [url, query, folder, prefixList, codeList] = process.argv.slice(2);
const bases = prefixList.split(",").map((prefix) => `https://example.com${prefix}/products/`);
const codes = codeList ? codeList.split(",") : [];
const gzip = promisify(zlib.gzip);
const saving = [];

function open() {
  const stream = new SitemapStream({ level: "silent" });
  const parts = [];
  const recent = [];
  const flush = () => parts.push(Buffer.from(recent.splice(0).join("")));
  stream.on("data", (part) => recent.push(part) >= 100 && flush());
  const name = `${folder}/sitemap-${saving.length + 1}.xml.gz`;
  const text = () => flush() && Buffer.concat(parts.splice(0));
  saving.push(once(stream, "end").then(async () => writeFile(name, await gzip(text(), { level: 1 }))));
  return stream;
}

const client = new pg.Client(url);
await client.connect();
const cursor = client.query(new Cursor(query, [], { rowMode: "array" }));
let stream = null;
let count = 0;
for (let rows; (rows = await cursor.read(5000)).length; ) {
  for (const [slug, lastmod] of rows) {
    const encoded = encodeURIComponent(slug);
    const urls = bases.map((base) => base + encoded);
    const links = codes.map((lang, at) => ({ lang, url: urls[at] }));
    if (links.length) links.push({ lang: "x-default", url: urls[0] });
    for (const page of urls) {
      if (count++ % 50000 === 0) {
        stream?.end();
        stream = open();
      }
      if (!stream.write({ url: page, lastmodISO: lastmod, links })) await once(stream, "drain");
    }
  }
}
stream.end();
await Promise.all([...saving, client.end()]);
