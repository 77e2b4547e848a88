// Starts Bluesky's own PDS, DID directory, app view and Ozone, prints their addresses, and ends with its standard input.
import './loopback.js'

const { TestNetwork } = await import('@atproto/dev-env')
const { plc, pds, bsky, ozone } = await TestNetwork.create({ dbPostgresSchema: 'test' })

// The app view's open source has no reader of labelers' streams, so this copies what Ozone publishes into its table.
const { Subscription } = await import('@atproto/xrpc-server')
const stream = new Subscription({
  service: ozone.url.replace('http', 'ws'),
  method: 'com.atproto.label.subscribeLabels',
  getParams: () => ({ cursor: 0 }),
  validate: (message) => message,
})
process.stdin.on('end', () => process.exit()).resume()
console.log(JSON.stringify({ pds: pds.url, directory: plc.url, appview: bsky.url, labeler: ozone.ctx.cfg.service.did }))
for await (const { labels = [] } of stream) {
  for (const { src, uri, cid = '', val, neg = false, cts } of labels) {
    await bsky.db.db.deleteFrom('label').where((row) => row.and({ src, uri, val })).execute()
    if (!neg) await bsky.db.db.insertInto('label').values({ src, uri, cid, val, neg, cts }).execute()
  }
}
