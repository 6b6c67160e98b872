// The game lives here, in the tab. The server is told all of it with each question.

import { drawBoard } from "./board.js";

const STRENGTHS = [0, 16, 64, 800, 3200, 20000, 100000];
const PAUSE = 350; // Milliseconds for which the player's hints show before it moves.
const $ = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const chances = (value) => (1 + value) / 2;
const brief = new Intl.NumberFormat("en", { notation: "compact" });

let about = await ask("about");
let game = JSON.parse(sessionStorage.getItem(about.name)) ?? newGame();
let view = null; // The position, as the server describes it.
let advice = null; // The player's thoughts on it.
let picked = []; // The cells clicked so far, of a move that takes several.
let turn = 0; // Counts changes, so that a late answer is dropped.
let thinking = Promise.resolve();

function newGame(position = "") {
  return { position, seed: Math.floor(Math.random() * 2 ** 31), actions: [] };
}

async function ask(what, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/${what}`, body && { ...post, body: JSON.stringify(body) });
  if (response.status === 413) throw new Error("That is too long.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function element(tag, text, onclick) {
  return Object.assign(document.createElement(tag), { textContent: text, onclick });
}

const isHuman = (player) => ["both", String(player)].includes($("side").value);
const mayMove = () => view && !view.over && isHuman(view.player);
const path = (move) => move.cells.map((cell) => view.board.names.flat()[cell]);
const stillPossible = () =>
  view.moves.filter((move) => picked.every((name, step) => path(move)[step] === name));

// Shows `next`, which becomes the game only if the server accepts it. Then the player thinks.
async function update(next = game) {
  const now = ++turn;
  document.body.ariaBusy = "true";
  $("error").textContent = "";
  try {
    const described = await ask("position", next);
    if (now !== turn) return;
    [game, view, advice, picked] = [next, described, null, []];
    sessionStorage.setItem(about.name, JSON.stringify(game));
    render();
    if (!view.over) await think(now);
  } catch (error) {
    if (now !== turn) return;
    if (next !== game) await update();
    $("error").textContent = error instanceof TypeError ? "The server does not answer." : error.message;
  } finally {
    if (now === turn) document.body.ariaBusy = "false";
  }
}

async function think(now) {
  // One question at a time, so that dragging the slider leaves no queue at the server.
  thinking = thinking.catch(() => {}).then(async () => {
    if (now !== turn) return null;
    await showGenerations();
    const generation = about.generations[$("generation").value] ?? null;
    return ask("think", { ...game, generation, simulations: Number($("strength").value) });
  });
  const answer = await thinking;
  if (now !== turn) return;
  advice = answer;
  render();
  if (isHuman(view.player)) return;
  await new Promise((resolve) => setTimeout(resolve, PAUSE));
  if (now === turn) await play(view.moves.find((move) => move.name === advice.best));
}

const play = (move) => update({ ...game, actions: [...game.actions, move.action] });

function click(name) {
  if (!mayMove()) return;
  const again = picked.at(-1) === name;
  picked = again ? [] : [...picked, name];
  if (!stillPossible().length) picked = [name];
  const moves = stillPossible();
  if (!moves.length) picked = [];
  if (moves.length === 1 && moves[0].cells.length === picked.length) play(moves[0]);
  else render();
}

function undo() {
  if ($("side").value === "neither") $("side").value = "both";
  const own = view.movers.findLastIndex(isHuman);
  if (own >= 0) update({ ...game, actions: game.actions.slice(0, own) });
}

// A run that is still training gains generations, and a slider at its end follows them.
async function showGenerations(wanted) {
  const slider = $("generation");
  const old = about.generations;
  about = await ask("about");
  wanted ??= Number(slider.value) === old.length - 1 ? Infinity : old[slider.value];
  slider.max = about.generations.length - 1;
  slider.value = about.generations.findLastIndex((iteration) => iteration <= wanted);
  slider.hidden = $("iteration").hidden = about.generations.length < 2;
  nameGeneration();
}

function nameGeneration() {
  $("iteration").textContent = `Iteration ${about.generations[$("generation").value]?.toLocaleString("en")}`;
}

function hints() {
  const shown = $("overlay").value;
  if (!advice || shown === "none") return [];
  const kind = advice.simulations ? shown : "prior";
  const measure = (move) => (kind === "value" ? chances(move.value) : move[kind]);
  const ranked = kind === "prior" ? advice.moves.toSorted((a, b) => b.prior - a.prior) : advice.moves;
  const worthShowing = ranked.filter((move) => kind === "prior" || move.visits);
  const most = Math.max(...worthShowing.map(measure), 1e-9);
  return worthShowing
    .map((move) => ({
      cells: view.moves.find(({ name }) => name === move.move).cells,
      weight: measure(move) / most,
      text: kind === "visits" ? brief.format(move.visits) : percent(measure(move)),
      best: move.move === advice.best,
    }))
    .filter(({ cells }) => picked.every((name, step) => path({ cells })[step] === name));
}

function render() {
  const possible = mayMove() ? stillPossible() : [];
  $("board").toggleAttribute("hidden", !view.board);
  $("drawing").hidden = Boolean(view.board);
  if (view.board) {
    const open = new Set(possible.map((move) => path(move)[picked.length]));
    drawBoard($("board"), view, { side: $("side").value, hints: hints(), open, picked, onClick: click });
  } else {
    $("drawing").textContent = view.drawing;
  }
  // What no further click tells apart: a pass, a promotion, or any move where there is no board.
  const choices = possible.filter((move) => move.cells.length === picked.length);
  $("choices").replaceChildren(...choices.map((move) => element("button", move.name, () => play(move))));
  view.sides.forEach((name, player) => ($("side").options[player].textContent = name));
  $("played").textContent = view.played.join(" ");
  $("undo").disabled = !view.movers.some((player) => isHuman(player) || $("side").value === "neither");
  const mover = view.sides[view.player];
  const ending = view.result ? `${view.sides[Number(view.result < 0)]} wins` : "Draw";
  $("status").textContent = view.over ? ending : mayMove() ? `Your move, as ${mover}` : `${mover} is thinking`;
  renderAdvice();
}

function renderAdvice() {
  const hidden = $("overlay").value === "none";
  $("advice").hidden = $("chances").hidden = $("verdict").hidden = hidden;
  if (advice || view.over) {
    const first = chances(view.over ? view.result : view.player ? -advice.value : advice.value);
    $("chances").value = first;
    $("verdict").textContent = `${view.sides[0]} ${percent(first)}, ${view.sides[1]} ${percent(1 - first)}`;
  }
  const rows = (advice?.moves ?? []).map(({ move, prior, visits, value }) => {
    const row = element("tr", "", () => mayMove() && play(view.moves.find(({ name }) => name === move)));
    const texts = [move, percent(prior), visits.toLocaleString("en"), value === null ? "" : percent(chances(value))];
    row.append(...texts.map((text) => element("td", text)));
    return row;
  });
  $("moves").replaceChildren(...rows);
}

$("name").textContent = about.name;
for (const count of [...new Set([...STRENGTHS, about.simulations])].sort((a, b) => a - b)) {
  const text = count ? `${count.toLocaleString("en")} simulations` : "The network alone";
  if (count <= about.most_simulations) $("strength").add(new Option(text, count, false, count === about.simulations));
}
$("new").onclick = () => update(newGame());
$("undo").onclick = undo;
$("side").onchange = $("strength").onchange = () => update();
$("overlay").onchange = render;
$("generation").oninput = () => {
  nameGeneration();
  update();
};
$("paste").onsubmit = (event) => {
  event.preventDefault();
  update(newGame($("position").value));
};
await showGenerations(about.generation ?? Infinity);
await update();
if (!view) await update(newGame()); // The stored game was of another player by this name.
