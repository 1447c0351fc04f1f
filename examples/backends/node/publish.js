const response = await fetch(`${process.env.CRIER_URL}/apps/crier/events`, {
  method: 'POST',
  headers: {
    Authorization: `Bearer ${process.env.CRIER_APP_SECRET}`,
    'Content-Type': 'application/json',
  },
  body: JSON.stringify({ channel: 'news', name: 'update', data: { price: 19.99 } }),
});
if (!response.ok) throw new Error(await response.text());
