import json
import os

import redis

client = redis.Redis.from_url(os.environ["REDIS_URL"])
client.publish("crier:news", json.dumps({"event": "update", "data": {"price": 19.99}}))
