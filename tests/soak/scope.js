/** Runs `action` with an owner of its own, so that a long run keeps nothing of what is over. */
export async function scoped(action) {
  let undo = () => {};
  try {
    return await action({ after: (undoAll) => (undo = undoAll) });
  } finally {
    await undo();
  }
}
