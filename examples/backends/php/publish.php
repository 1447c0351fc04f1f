<?php
$url = parse_url(getenv('REDIS_URL'));
$redis = new Redis();
$redis->connect($url['host'], $url['port'] ?? 6379);
$redis->publish('crier:news', json_encode(['event' => 'update', 'data' => ['price' => 19.99]]));
