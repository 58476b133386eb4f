// Hosts the bundled handler as Lambda would: events in and results out as JSON.
const handlers = require(process.argv[2]);

process.on('message', ({ id, handler, event }) => {
  handlers[handler](event).then(
    (result) => process.send({ id, result }),
    (error) => process.send({ id, error: error.message }),
  );
});
