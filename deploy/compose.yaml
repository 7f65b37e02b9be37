# Untried: no container engine has run this.
name: bucketsieve

services:
  bucketsieve:
    build: ..
    ports: ["127.0.0.1:9400:9400"]
    volumes: ["data:/var/lib/bucketsieve"]
    restart: unless-stopped
    stop_grace_period: 20s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 524288

volumes:
  data:
