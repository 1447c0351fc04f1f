# Two nodes and Redis behind nginx, at http://127.0.0.1:6001. From the project's root:
#   export CRIER_APP_SECRET=$(openssl rand -hex 32)
#   docker compose -f docker/compose.yaml up --build
name: crier

x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    CRIER_APP_SECRET: ${CRIER_APP_SECRET:?set it to a long random text}
    CRIER_REDIS: redis://redis:6379
    # Whichever network Docker picks. From outside it, only nginx can be reached.
    CRIER_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 20s
  read_only: true
  tmpfs: ["/var/lib/crier:uid=10001,gid=10001,mode=0700"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 262144

services:
  node1: *node
  node2: *node

  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes"]
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  nginx:
    image: nginx:stable-alpine
    ports: ["127.0.0.1:6001:6001"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    restart: unless-stopped
    # nginx looks the nodes up as it starts, so it restarts when they are replaced.
    depends_on:
      node1: &healthy
        condition: service_healthy
        restart: true
      node2: *healthy
    ulimits:
      nofile: 262144

volumes:
  redis:
