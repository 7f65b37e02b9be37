mod amqp;
mod elasticsearch;
mod examples;
mod redis;
mod scaffold;
mod scenario;
mod tls;
