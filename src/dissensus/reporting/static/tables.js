// Turning each row of a table that is too wide for the screen into a labelled block.

function labelCells(table) {
  const headings = table.tHead.rows[0].cells;
  for (const cell of table.querySelectorAll("td")) {
    cell.dataset.label = headings[cell.cellIndex].textContent;
  }
}

/** Stack the tables that overflow. A matrix needs its grid, so it scrolls instead. */
function stackWideTables() {
  for (const table of document.querySelectorAll("table:not(:has(.heat))")) {
    table.classList.remove("stacked");
    if (table.offsetWidth <= table.parentElement.clientWidth) continue;
    labelCells(table);
    table.classList.add("stacked");
  }
}

window.addEventListener("resize", stackWideTables);
stackWideTables();
