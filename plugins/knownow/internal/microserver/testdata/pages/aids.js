var got = [], gaps = [], stops = 0;
var keep = event => got.push(event.kn_payload);
var kn_onGap = event => gaps.push(event);
var kn_onTunnelStop = () => stops++;
var statusOf = (method, ...args) => new Promise(resolve => kn[method](...args, {onStatus: e => resolve(`${e.status}: ${e.kn_payload}`)}));
var codeOf = async (...call) => (await statusOf(...call)).slice(0, 3);
