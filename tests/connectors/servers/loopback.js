// Keeps this process on loopback. The servers would otherwise listen on every interface and look handles up in DNS.
import dns from 'node:dns'
import { syncBuiltinESMExports } from 'node:module'
import net from 'node:net'

const { listen } = net.Server.prototype
net.Server.prototype.listen = function (where, ...rest) {
  const port = typeof where === 'object' ? where.port : where
  return listen.call(this, port, '127.0.0.1', ...rest.filter((each) => typeof each === 'function'))
}

const { connect } = net.Socket.prototype
net.Socket.prototype.connect = function (...given) {
  const [options] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given)
  if (options.path || ['localhost', '127.0.0.1'].includes(options.host ?? 'localhost')) return connect.apply(this, given)
  process.nextTick(() => this.destroy(new Error(`${options.host} is not on loopback`)))
  return this
}

const refuse = async (name) => Promise.reject(Object.assign(new Error(`${name} is not looked up`), { code: 'ENOTFOUND' }))
for (const resolver of [dns.promises, dns.promises.Resolver.prototype]) {
  for (const name of ['resolve', 'resolve4', 'resolve6', 'resolveTxt']) resolver[name] = refuse
}
const { lookup } = dns
dns.lookup = (name, ...rest) =>
  ['localhost', '127.0.0.1'].includes(name) ? lookup('127.0.0.1', ...rest) : void refuse(name).catch(rest.at(-1))
syncBuiltinESMExports()
