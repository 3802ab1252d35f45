require('./cases.cjs')(
  require('holdfast/recorder'),
  require('holdfast/bundle'),
  require('holdfast/bundle/node'),
  require('holdfast/client'),
);
