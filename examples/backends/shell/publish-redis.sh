redis-cli -u "$REDIS_URL" PUBLISH crier:news '{"event":"update","data":{"price":19.99}}'
