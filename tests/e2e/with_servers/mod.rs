mod amqp;
mod elasticsearch;
mod examples;
mod redis;
mod scenario;
mod tls;
