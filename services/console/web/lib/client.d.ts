// The console serves the JavaScript client as client.js in this folder.
export * from '../../../api/web/client.js';
