// Reads a JSON array from stdin. "decode": base64 payloads to objects. "encode": the reverse.
const codec = require("sparkplug-payload").get("spBv1.0");

const actions = {
  decode: (text) => codec.decodePayload(Buffer.from(text, "base64")),
  encode: (payload) => Buffer.from(codec.encodePayload(payload)).toString("base64"),
};
const longsAsNumbers = (_key, value) => (value && value.toNumber ? value.toNumber() : value);

const inputs = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(inputs.map(actions[process.argv[2]]), longsAsNumbers));
