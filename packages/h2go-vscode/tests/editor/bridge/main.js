// Lets a test run workbench commands: serves them on loopback, and leaves the port in a file.
const fs = require('fs');
const http = require('http');
const { text } = require('stream/consumers');
const vscode = require('vscode');

const revive = (_, value) => (value?.$uri ? vscode.Uri.parse(value.$uri) : value);
const run = (command, ...rest) =>
  command === 'countModels'
    ? vscode.lm.selectChatModels({}).then(models => models.length)
    : vscode.commands.executeCommand(command, ...rest);

exports.activate = context => {
  const server = http.createServer(async (request, response) => {
    try {
      const value = await run(...JSON.parse(await text(request), revive));
      response.end(JSON.stringify({ value }));
    } catch (error) {
      response.end(JSON.stringify({ error: String(error) }));
    }
  });
  server.listen(0, '127.0.0.1', () => fs.writeFileSync(process.env.BRIDGE_PORT_FILE, String(server.address().port)));
  context.subscriptions.push({ dispose: () => server.close() });
};
