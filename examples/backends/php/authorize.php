<?php
/** Returns the JSON answer for the client, or null to refuse with 403. */
function authorize(string $userId, string $socketId, string $channel): ?string
{
    $allowed = in_array($channel, ["private-user-$userId", 'presence-lobby'], true);
    if (!$allowed || !preg_match('/\A\d+\.\d+\z/', $socketId)) {
        return null;
    }
    $grant = str_starts_with($channel, 'presence-')
        ? ['channel_data' => json_encode(['user_id' => $userId])]
        : [];
    $signed = implode(':', [$socketId, $channel, ...array_values($grant)]);
    $signature = hash_hmac('sha256', $signed, getenv('CRIER_APP_SECRET'));
    return json_encode(['auth' => "crier:$signature"] + $grant);
}
