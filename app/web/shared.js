// What every widget uses. It is put before each widget's own script.

const NOT_AN_OBJECT = "not an object";
const UNKNOWN = "unknown";
const DOUBLE_CLICK_MS = 400;

function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const area = ([x1, y1, x2, y2]) => ({ x: x1, y: y1, width: x2 - x1, height: y2 - y1 });
const viewBox = box => Object.values(area(box)).join(" ");
const picture = (href, box) => shape("image", { href, ...area(box), preserveAspectRatio: "none" });
const outline = (box, stroke, kind = "") => shape("rect", { ...area(box), stroke, class: `box ${kind}` });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count == 1 ? "" : "s"}`;

// A double click acts once, or its second half would land on whatever came next.
function button(text, key, act, className = "") {
  let last = -Infinity;
  const node = el("button", { className }, el("span", {}, text));
  if (key) node.append(el("kbd", { ariaHidden: "true" }, key));
  node.onclick = event => {
    const repeated = event.detail > 1 && event.timeStamp - last < 2 * DOUBLE_CLICK_MS;
    if (!repeated) [last] = [event.timeStamp, act()];
    if (event.detail) node.blur();
  };
  return node;
}

// Its text is read when it is used, so what is saved is always what it shows.
function classField(remembers) {
  const options = el("datalist", { id: "classes" });
  const input = el("input", { placeholder: "Class name", ariaLabel: "Class", maxLength: 100 });
  input.setAttribute("list", options.id);
  input.value = (remembers && window.hyrsClass) || "";
  input.addEventListener("input", () => remembers && (window.hyrsClass = input.value));
  input.addEventListener("keydown", event => {
    event.stopPropagation(); // Streamlit has keys of its own.
    if (event.key == "Enter" || event.key == "Escape") input.blur();
  });
  const offer = names => {
    if (options.names != (options.names = JSON.stringify(names)))
      options.replaceChildren(...names.map(value => el("option", { value })));
  };
  return { nodes: [input, options], input, offer, name: () => input.value.trim() };
}

// Returns what stops it. `act` returns whether it used the key.
function onKeys(act) {
  const listener = event => {
    const target = event.composedPath()[0];
    const typing = target.matches?.("textarea, input:not([type=range], [type=radio], [type=checkbox])");
    const steering = event.key.length > 1 && target.matches?.("input, [role=slider]");
    if (typing || steering || event.ctrlKey || event.metaKey || event.altKey) return;
    if (act(event.key.length > 1 ? event.key : event.key.toLowerCase(), event)) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("keydown", listener, true);
  return () => removeEventListener("keydown", listener, true);
}

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const GRIPS = [[0, 1], [2, 1], [0, 3], [2, 3], [0], [2], [1], [3]]; // The sides that each moves.
const CURSORS = ["nwse", "nesw", "nesw", "nwse", "ew", "ew", "ns", "ns"];

function pointIn(svg, event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  return [x, y];
}

const pixel = svg => 1 / (svg.getScreenCTM()?.a || 1); // Of the screen, in the image's.
const upright = ([a, b, c, d]) => [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];
const shifted = (box, sides, by) => upright(box.map((v, i) => v + (sides.includes(i) ? by[i % 2] : 0)));
const within = (box, bounds) =>
  box.map((v, i) => Math.round(8 * Math.max(bounds[i % 2], Math.min(bounds[2 + (i % 2)], v))) / 8);
const isBox = ([x1, y1, x2, y2]) => Math.min(x2 - x1, y2 - y1) >= 2;

// The body of a box, which moves it, and a handle on each corner and side.
function grips(svg, box) {
  const body = Object.assign(shape("rect", { ...area(box), class: "body" }), { sides: [0, 1, 2, 3] });
  const half = 4.5 * pixel(svg);
  const roomy = Math.min(box[2] - box[0], box[3] - box[1]) > 8 * half;
  const handles = GRIPS.slice(0, roomy ? 8 : 4).map((sides, number) => {
    const [x, y] = [0, 1].map(axis => box[sides.find(s => s % 2 == axis)] ?? (box[axis] + box[axis + 2]) / 2);
    const style = `cursor: ${CURSORS[number]}-resize`;
    const place = area([x - half, y - half, x + half, y + half]);
    return Object.assign(shape("rect", { ...place, class: "grip", style }), { sides });
  });
  return [body, ...handles];
}

// Follows the pointer from a press to its release. Both callbacks get how far it has moved.
function drag(svg, press, onMove, onEnd) {
  const scale = pixel(svg);
  let moved = false;
  const offset = event => [(event.clientX - press.clientX) * scale, (event.clientY - press.clientY) * scale];
  svg.setPointerCapture(press.pointerId);
  svg.onpointermove = event => {
    if ((moved ||= Math.hypot(...offset(event)) > 3 * scale)) onMove(offset(event));
  };
  svg.onpointerup = svg.onpointercancel = event => {
    svg.onpointermove = svg.onpointerup = svg.onpointercancel = null;
    onEnd(moved && event.type == "pointerup" ? offset(event) : null);
  };
}

// Every edit is a numbered message, kept in the browser's storage until the server has saved it,
// and sent again until then. The server skips a number that it has seen. So no edit is lost or
// doubled by fast keys, a change of page, a reload or a restart.
const outbox = (window.hyrsOutbox ??= (() => {
  const sender = Math.random().toString(36).slice(2);
  const keyOf = message => `hyrs ${message.sender} ${message.number}`;
  const stored = Object.keys(localStorage).filter(key => key.startsWith("hyrs "));
  let waiting = stored.map(key => JSON.parse(localStorage[key])).sort((a, b) => a.number - b.number);
  let count = 0, tries = 0, sent = null, timer = null, deliver = null;

  function flush() {
    clearTimeout(timer);
    sent = deliver && waiting.at(-1);
    if (!sent) return;
    deliver({ messages: waiting, try: ++tries });
    timer = setTimeout(flush, 3000);
  }
  // Before a click elsewhere acts, the server should have all that came before it.
  addEventListener("pointerdown", () => sent != waiting.at(-1) && flush(), true);

  return {
    sender,
    isSaved: (number, saved) => number <= (saved[sender] ?? 0),
    send(content) {
      const message = { ...content, sender, number: ++count };
      waiting.push(message);
      localStorage[keyOf(message)] = JSON.stringify(message);
      if (!sent) flush();
      return message.number;
    },
    connect(post, saved) {
      deliver = post;
      const isDone = message => message.number <= (saved[message.sender] ?? 0);
      waiting.filter(isDone).forEach(message => localStorage.removeItem(keyOf(message)));
      waiting = waiting.filter(message => !isDone(message));
      if (!sent || isDone(sent)) flush();
    },
  };
})());

// `build` makes a widget once. Streamlit then calls its `update` whenever there is new data.
function widget(build) {
  return component => {
    const parent = component.parentElement;
    if (!parent.widget) {
      parent.append((parent.root = el("div", { className: "widget" })));
      parent.widget = build(parent.root);
    }
    parent.widget.update(component);
    return () => {
      parent.widget?.close?.();
      parent.root?.remove();
      parent.widget = null;
    };
  };
}
