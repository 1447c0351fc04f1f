-- Publishes ARGV[2] on the Redis channel ARGV[1], and replies with the number of its subscribers.
-- PUBLISH's own count includes whoever listens by pattern.

redis.call('PUBLISH', ARGV[1], ARGV[2])
return redis.call('PUBSUB', 'NUMSUB', ARGV[1])[2]
