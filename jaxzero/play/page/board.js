// Draws a board as SVG. A style says where cells lie, and how the ground and the pieces look.

const CELL = 100;
const [DARK, LIGHT, WOOD] = ["#1c1c20", "#f7f5ee", "#dfb567"];
const CHESSMEN = { k: "♚", q: "♛", r: "♜", b: "♝", n: "♞", p: "♟\ufe0e" };
const [ARROWS, SPOTS] = [5, 12]; // The most hints of each kind.

function svg(tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

const disc = ({ x, y }, r, more) => svg("circle", { cx: x, cy: y, r, ...more });
const word = ({ x, y }, text, more) => svg("text", { x, y, ...more }, text);
const line = (a, b, more) => svg("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y, ...more });
const moved = ({ x, y }, right, down) => ({ x: x + right, y: y + down });
const points = (corners) => corners.map(({ x, y }) => `${x},${y}`).join(" ");
const square = ({ x, y }, more) =>
  svg("rect", { x: x - CELL / 2, y: y - CELL / 2, width: CELL, height: CELL, ...more });
const corner = (cell, turn) => {
  const [angle, reach] = [((60 * turn - 90) * Math.PI) / 180, CELL / Math.sqrt(3)];
  return moved(cell, reach * Math.cos(angle), reach * Math.sin(angle));
};
const hexagon = (cell, more) =>
  svg("polygon", { points: points([0, 1, 2, 3, 4, 5].map((turn) => corner(cell, turn))), ...more });
const slab = ({ rows, columns }, fill, rim = 0) =>
  svg("rect", {
    x: -CELL / 2 - rim,
    y: -CELL / 2 - rim,
    width: columns * CELL + 2 * rim,
    height: rows * CELL + 2 * rim,
    rx: 14,
    fill,
  });
const stone = (cell, dark, r) =>
  disc(cell, r, { fill: dark ? DARK : LIGHT, stroke: "#0007", "stroke-width": 2 });
const chequered = (light, dark) => (board) =>
  board.cells.map((cell) => square(cell, { fill: (cell.row + cell.column) % 2 ? dark : light }));

function token(cell, board) {
  const dark = !board.sides[1].includes(cell.mark);
  return [stone(cell, dark, 40), word(cell, cell.mark, { fill: dark ? LIGHT : DARK, "font-size": 42 })];
}

function starPoints({ rows: size, cells }) {
  const edge = size > 11 ? 3 : 2;
  const lines = [edge, size - 1 - edge, ...(size % 2 && size > 15 ? [(size - 1) / 2] : [])];
  const isStar = ({ row, column }) =>
    (lines.includes(row) && lines.includes(column)) || (row === column && 2 * row === size - 1);
  return size < 7 ? [] : cells.filter(isStar).map((cell) => disc(cell, 9, { fill: "#2b2113" }));
}

function hexEdges({ rows, columns, cells }) {
  const edges = [
    [(cell) => cell.column === 0, [5, 4, 3], LIGHT],
    [(cell) => cell.column === columns - 1, [0, 1, 2], LIGHT],
    [(cell) => cell.row === 0, [5, 0, 1], DARK],
    [(cell) => cell.row === rows - 1, [4, 3, 2], DARK],
  ];
  const paths = edges.map(([holds, turns]) =>
    points(cells.filter(holds).flatMap((cell) => turns.map((turn) => corner(cell, turn)))),
  );
  const band = (path, stroke, width) =>
    svg("polyline", { points: path, stroke, fill: "none", "stroke-width": width, "stroke-linejoin": "round" });
  return paths.flatMap((path, index) => [band(path, "#888", 36), band(path, edges[index][2], 30)]);
}

const STYLES = {
  plain: {
    ground: (board) => board.cells.map((cell) => square(cell, { fill: "#e9dcc0", stroke: "#a8966f" })),
    piece: token,
  },
  squares: { faces: true, ground: chequered("#eedab5", "#c49a6c"), piece: token },
  noughts: {
    ground: (board) => [
      slab(board, LIGHT),
      ...board.cells.flatMap((cell) => [
        cell.column && line(moved(cell, -50, -50), moved(cell, -50, 50), { class: "line" }),
        cell.row && line(moved(cell, -50, -50), moved(cell, 50, -50), { class: "line" }),
      ]),
    ],
    piece(cell) {
      const pen = { "stroke-width": 9, "stroke-linecap": "round", fill: "none" };
      if (cell.mark === "O") return [disc(cell, 27, { ...pen, stroke: "#1f5fc4" })];
      return [25, -25].map((d) => line(moved(cell, -25, -d), moved(cell, 25, d), { ...pen, stroke: "#d33a2f" }));
    },
  },
  frame: {
    ground: (board) => [
      slab(board, "#1d4fb0", 10),
      ...board.cells.map((cell) => cell.mark !== "#" && disc(cell, 40, { fill: "#eef2f8" })),
    ],
    piece: (cell) =>
      cell.mark === "#"
        ? [-22, 22].map((d) => line(moved(cell, -22, -d), moved(cell, 22, d), { stroke: "#0d2a66", "stroke-width": 12 }))
        : [
            disc(cell, 40, { fill: cell.mark === "X" ? "#e03a2f" : "#f7c915" }),
            disc(cell, 29, { fill: "none", stroke: "#0002", "stroke-width": 4 }),
          ],
  },
  felt: {
    ground: (board) => [
      slab(board, "#26201a", 10),
      ...board.cells.map((cell) => square(cell, { fill: "#1f8a50", stroke: "#0d3f23", "stroke-width": 3 })),
    ],
    piece: (cell) => [stone(cell, cell.mark === "X", 41)],
  },
  go: {
    ground: (board) => [
      slab(board, WOOD, 10),
      ...board.cells.flatMap((cell) => [
        cell.column && line(moved(cell, -CELL, 0), cell, { class: "line" }),
        cell.row && line(moved(cell, 0, -CELL), cell, { class: "line" }),
      ]),
      ...starPoints(board),
    ],
    piece: (cell) => [stone(cell, cell.mark === "X", 47)],
  },
  hex: {
    place: (row, column) => ({ x: (column + row / 2) * CELL, y: (row * CELL * Math.sqrt(3)) / 2 }),
    shape: hexagon,
    ground: (board) => [
      ...hexEdges(board),
      ...board.cells.map((cell) => hexagon(cell, { fill: WOOD, stroke: "#6b5326", "stroke-width": 3 })),
    ],
    piece: (cell) => [stone(cell, cell.mark === "X", 40)],
  },
  checkers: {
    faces: true,
    ground: (board) => [
      ...chequered("#eedab5", "#7d5a3c")(board),
      ...board.cells.map((cell) => word(moved(cell, -38, -39), cell.name, { fill: "#eedab5", "font-size": 16 })),
    ],
    unlabelled: true,
    piece(cell) {
      const dark = "bB".includes(cell.mark);
      const crown = word(cell, CHESSMEN.q, { fill: "#d9a514", "font-size": 46 });
      const ring = disc(cell, 27, { fill: "none", stroke: "#8886", "stroke-width": 3 });
      return [stone(cell, dark, 37), ring, "BW".includes(cell.mark) && crown];
    },
  },
  chess: {
    faces: true,
    ground: chequered("#f0d9b5", "#b58863"),
    piece(cell) {
      const [man, white] = [cell.mark.toLowerCase(), /[A-Z]/.test(cell.mark)];
      const colours = white ? { fill: "#fff", stroke: DARK } : { fill: DARK, stroke: "none" };
      return [word(cell, CHESSMEN[man], { class: "chessman", ...colours })];
    },
  },
};

function layOut({ marks, names }, style, flipped) {
  const [rows, columns] = [marks.length, marks[0].length];
  const place = style.place ?? ((row, column) => ({ x: column * CELL, y: row * CELL }));
  const cells = marks.flat().map((mark, index) => {
    const [down, right] = [Math.floor(index / columns), index % columns];
    const [row, column] = flipped ? [rows - 1 - down, columns - 1 - right] : [down, right];
    return { index, mark, name: names[down][right], row, column, ...place(row, column) };
  });
  return { rows, columns, cells };
}

function labels({ rows, cells }) {
  return cells.flatMap((cell) => {
    const [, letter, number] = /^(\D*)(.*)$/.exec(cell.name);
    return [
      cell.row === rows - 1 && word(moved(cell, 0, 92), letter || number, { class: "label" }),
      letter && cell.column === 0 && word(moved(cell, -92, 0), number, { class: "label" }),
    ];
  });
}

// A hint is {cells, weight from 0 to 1, text, best}. With two cells it is an arrow.
function drawHints(hints, cells) {
  const arrows = hints.filter((hint) => hint.cells.length > 1).slice(0, ARROWS);
  const spots = hints.filter((hint) => hint.cells.length === 1).slice(0, SPOTS);
  const taken = new Set();
  const figures = [...arrows, ...spots].flatMap(({ cells: path, weight, text, best }) => {
    const cell = cells[path.at(-1)];
    if (taken.has(cell)) return [];
    taken.add(cell);
    const look = { class: best ? "hint best" : "hint", "fill-opacity": 0.5 + 0.45 * weight };
    const badge = svg("rect", { x: cell.x - 35, y: cell.y - 20, width: 70, height: 40, rx: 12, ...look });
    return [badge, word(cell, text, { class: "figure" })];
  });
  const shafts = arrows.map(({ cells: path, weight, best }) =>
    line(cells[path[0]], cells[path.at(-1)], {
      class: best ? "arrow best" : "arrow",
      "stroke-width": 6 + 14 * weight,
      opacity: 0.65,
    }),
  );
  return [...shafts, ...figures];
}

// `open` holds the names of the cells that a click may pick, and `picked` those picked so far.
export function drawBoard(element, view, { side, hints, open, picked, onClick }) {
  const style = STYLES[view.board.style] ?? STYLES.plain;
  const board = { ...layOut(view.board, style, style.faces && side === "1"), sides: view.sides };
  const { cells } = board;
  const targets = cells.map((cell) => {
    const state = `${open.has(cell.name) ? "open" : ""} ${picked.includes(cell.name) ? "picked" : ""}`;
    const target = (style.shape ?? square)(cell, { class: `hit ${state}`, "data-name": cell.name });
    target.addEventListener("click", () => onClick(cell.name));
    return target;
  });
  const last = view.board.last.map((index) => cells[index]);
  const parts = [
    ...style.ground(board),
    ...(style.unlabelled ? [] : labels(board)),
    ...(style.faces ? last.map((cell) => square(cell, { fill: "#f5e14266" })) : []),
    ...cells.filter((cell) => cell.mark !== ".").flatMap((cell) => style.piece(cell, board)),
    ...(style.faces ? [] : last.map((cell) => disc(cell, 8, { fill: "#f07c1e", stroke: "#fff", "stroke-width": 2 }))),
    ...drawHints(hints, cells),
    ...(picked.length ? cells.filter((cell) => open.has(cell.name)) : []).map((cell) =>
      disc(cell, 42, { fill: "none", stroke: "#1f5fc4", "stroke-width": 5 }),
    ),
    ...targets,
  ];
  const [right, bottom] = ["x", "y"].map((axis) => Math.max(...cells.map((cell) => cell[axis])));
  element.setAttribute("viewBox", `-115 -80 ${right + 195} ${bottom + 195}`);
  element.replaceChildren(...parts.filter(Boolean));
}
