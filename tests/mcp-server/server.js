// An MCP server on the official SDK. It listens on loopback, prints its port, and ends with stdin.
// Each path serves the same tools in another way:
//   /modern/json, /modern/sse     revision 2026-07-28 only
//   /legacy/json, /legacy/sse     the 2025 revisions, with sessions
//   /stateless                    the 2025 revisions, without
// POST /expire ends every session, and GET /refunds says how often the writing tool has run.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, createMcpHandler, legacyStatelessFallback } from '@modelcontextprotocol/server';
import { z } from 'zod';

const orders = new Map([['o1', { id: 'o1', customer_id: 'c1', status: 'delivered' }]]);
const sessions = new Map();
let refunds = 0;

const text = value => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });

function newServer() {
  const server = new McpServer({ name: 'orders', version: '1.0.0' });
  const annotations = { readOnlyHint: true };
  const inputSchema = z.object({ id: z.string() });

  server.registerTool('get_order', { inputSchema, annotations }, ({ id }) => ({
    content: [],
    structuredContent: { order: orders.get(id) ?? null },
  }));
  server.registerTool('fail', { inputSchema, annotations }, ({ id }) => {
    throw new Error(`no order ${id}`);
  });
  server.registerTool('refund', { inputSchema }, () => text({ refunds: ++refunds }));

  const mirrored = z.object({
    id: z.string().meta({ 'x-mcp-header': 'Id' }),
    page: z.object({ size: z.int().meta({ 'x-mcp-header': 'Size' }) }),
  });
  server.registerTool('echo', { inputSchema: mirrored, annotations }, text);
  return server;
}

function withSessions(enableJsonResponse) {
  return async (request, response) => {
    const id = request.headers['mcp-session-id'];
    let transport = sessions.get(id);
    if (id && !transport) return response.writeHead(404).end();
    if (!transport) {
      transport = new NodeStreamableHTTPServerTransport({
        enableJsonResponse,
        sessionIdGenerator: randomUUID,
        onsessioninitialized: session => sessions.set(session, transport),
      });
      await newServer().connect(transport);
    }
    return transport.handleRequest(request, response);
  };
}

const modern = responseMode =>
  toNodeHandler(createMcpHandler(newServer, { legacy: 'reject', responseMode }));

const routes = {
  '/modern/json': modern('auto'),
  '/modern/sse': modern('sse'),
  '/legacy/json': withSessions(true),
  '/legacy/sse': withSessions(false),
  '/stateless': toNodeHandler({ fetch: legacyStatelessFallback(newServer) }),
  '/expire': (_, response) => response.end(sessions.clear()),
  '/refunds': (_, response) => response.end(String(refunds)),
};

const listener = createServer((request, response) => routes[request.url](request, response));
listener.listen(0, '127.0.0.1', () => console.log(listener.address().port));
process.stdin.resume().on('end', () => process.exit());
