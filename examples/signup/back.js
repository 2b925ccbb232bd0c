// Back may bring the live page back, whatever its Cache-Control. Its field would not know of the name held since.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});
