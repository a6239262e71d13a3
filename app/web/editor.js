// One image with its boxes: draw one or click an object, or pick one and then move, resize, name, reject or delete it.

export default widget(root => {
  let data, setState, view, picked, draft, fresh, clicks = [], unsaved = [], panning = false, timer;
  const same = (a, b) => a && b && a.box.every((v, i) => Math.abs(v - b.box[i]) < 0.01) && a.label == b.label;
  const colourOf = name => data.colours[name] ?? data.colours[""];
  const boxes = () => unsaved.reduce((all, { from, to }) => [...all.filter(b => !same(b, from) && !same(b, to)), ...(to ? [to] : [])], data.boxes);

  const [backdrop, sharp, marks, top] = Array.from({ length: 4 }, () => shape("g"));
  const stage = shape("svg", { class: "stage", role: "img", "aria-label": "The image" }, backdrop, sharp, marks, top);
  const field = classField(true);
  const name = button("Set class", "C", rename);
  const accept = button("Accept", "A", agree, "accept");
  const reject = button("Not an object", "X", () => change(picked, { label: NOT_AN_OBJECT }), "reject");
  const remove = button("Delete", "Del", erase);
  const zooms = [["−", "Zoom out", 1.6], ["+", "Zoom in", 1 / 1.6], ["Fit", "Show all", Infinity]].map(
    ([sign, title, by]) => el("button", { title, ariaLabel: title, onclick: () => zoom(by) }, sign),
  );
  const hint = el("div", { className: "hint", role: "status" });
  root.className += " editor";
  root.append(
    el("div", { className: "bar" }, ...field.nodes, name, accept, reject, remove),
    el("div", { className: "frame" }, stage, el("div", { className: "zooms" }, ...zooms)), hint,
  );
  field.input.addEventListener("input", refresh);

  function send(message, from, to) {
    const number = outbox.send({ project: data.project, image: data.image, ...message });
    unsaved.push({ number, from, to });
    picked = to;
    refresh();
  }

  function change(old, { box = old.box, label = old.label }) {
    const rejects = label == NOT_AN_OBJECT;
    const to = { box, label, status: rejects ? "rejected" : "checked", was: rejects ? old.was ?? old.label : null };
    const given = label == UNKNOWN ? null : label, moved = box == old.box ? undefined : box;
    if (old.status != "unreviewed") return send({ do: "move", box: old.box, to: box, name: label }, old, to);
    send({ do: "rule", rows: [{ image: data.image, box: old.box, label: old.label }], name: given, to: moved }, old, to);
  }

  function agree() {
    if (!same(picked, fresh)) return change(picked, { label: picked.was ?? picked.label });
    picked = fresh = null; // It was saved when it was made.
    refresh();
  }

  function rename() {
    field.name() ? change(picked, { label: field.name() }) : field.input.focus();
  }

  function erase() {
    if (picked.status == "unreviewed") return change(picked, { label: NOT_AN_OBJECT });
    send({ do: "remove", box: picked.box }, picked, null);
  }

  function add(box) {
    if (field.name()) return send({ do: "add", box, name: field.name() }, null, { box, label: field.name(), status: "added" });
    askForClass();
  }

  function askForClass() {
    refresh();
    hint.replaceChildren(el("b", {}, "Type a class first, then click the object or drag its box."));
    field.input.focus();
  }

  // A click on no box labels the object there, unless it only lets go of a box that was picked.
  function click(point, forced) {
    const holding = picked && !same(picked, fresh), near = 8 * pixel(stage);
    if (clicks.some(c => Math.hypot(c.point[0] - point[0], c.point[1] - point[1]) < near)) return;
    forced ? (picked = null) : pick(point);
    const inside = point.every((v, i) => data.bounds[i] <= v && v < data.bounds[i + 2]);
    if (picked || (holding && !forced) || !inside) return refresh();
    if (!field.name()) return askForClass();
    const asked = { project: data.project, image: data.image, do: "click", point, name: field.name(), guess: 40 * pixel(stage) };
    clicks.push({ point, number: outbox.send(asked) });
    refresh();
  }

  // The smallest first. Another click in the same place takes the next one under it.
  function pick([x, y]) {
    const reach = 3 * pixel(stage), size = ({ box }) => (box[2] - box[0]) * (box[3] - box[1]);
    const under = boxes().filter(({ box: b }) => b[0] - reach < x && x < b[2] + reach && b[1] - reach < y && y < b[3] + reach);
    under.sort((a, b) => size(a) - size(b));
    picked = under[(under.findIndex(b => same(b, picked)) + 1) % under.length];
  }

  stage.oncontextmenu = event => event.preventDefault();
  stage.onpointerdown = press => {
    field.input.blur();
    const from = pointIn(stage, press), sides = press.target.sides, start = view, old = picked;
    if (press.button || panning) {
      const pan = by => show(start.map((v, i) => v - by[i % 2]));
      return drag(stage, press, pan, () => {});
    }
    const boxAt = by => within(shifted(sides ? old.box : [...from, ...from], sides ?? [2, 3], by), data.bounds);
    drag(stage, press, by => { draft = boxAt(by); overlay(); }, by => {
      draft = null;
      if (!by) return click(from, press.shiftKey);
      if (!isBox(boxAt(by))) return refresh();
      sides ? change(old, { box: boxAt(by), label: old.was ?? old.label }) : add(boxAt(by));
    });
  };
  stage.addEventListener("wheel", event => {
    event.preventDefault();
    zoom(Math.exp(Math.max(-0.4, Math.min(0.4, event.deltaY / 300))), pointIn(stage, event));
  }, { passive: false });

  function zoom(by, [x, y] = [(view[0] + view[2]) / 2, (view[1] + view[3]) / 2]) {
    const span = box => Math.max(box[2] - box[0], box[3] - box[1]);
    if (span(view) * by >= span(data.frame)) return show(data.frame);
    if (span(view) * by > 24) show(view.map((v, i) => [x, y][i % 2] * (1 - by) + v * by));
  }

  // The middle of the view stays over the frame. The server then sends what is in view, sharp.
  function show(wanted) {
    const inside = [0, 1].map(i => {
      const middle = (wanted[i] + wanted[i + 2]) / 2;
      return Math.max(data.frame[i], Math.min(data.frame[i + 2], middle)) - middle;
    });
    view = wanted.map((v, i) => v + inside[i % 2]);
    stage.setAttribute("viewBox", viewBox(view));
    overlay();
    clearTimeout(timer);
    timer = setTimeout(() => {
      const { left, top, right, bottom } = stage.getBoundingClientRect();
      const corners = [[left, top], [right, bottom]].flatMap(([clientX, clientY]) => pointIn(stage, { clientX, clientY }));
      if (data.detail) setState("view", { start: data.start, window: corners.map(Math.round) });
    }, 200);
  }

  const close = onKeys((key, event) => {
    if (key == " " && stage.matches(":hover")) return (panning = true);
    const step = 0.25 * (view[2] - view[0]);
    if (ARROWS[key] && stage.matches(":hover")) return show(view.map((v, i) => v + step * ARROWS[key][i % 2])) ?? true;
    const control = { a: accept, x: reject, c: name, Delete: remove, Backspace: remove }[key];
    if (key == "Escape" && picked) return (picked = null), refresh(), true;
    if (control && !control.disabled && !event.repeat) control.click();
    return Boolean(control && picked);
  });
  const release = () => (panning = false);
  addEventListener("keyup", release);

  function overlay() {
    const box = draft ?? picked?.box;
    top.replaceChildren(...(box ? [outline(box, "white", "picked"), ...(draft ? [] : grips(stage, box))] : []));
    top.append(...clicks.map(({ point: [cx, cy] }) => shape("circle", { cx, cy, r: 5 * pixel(stage), class: "grip" })));
  }

  function refresh() {
    const all = boxes();
    picked = all.find(b => same(b, picked)) ?? all.find(b => picked && String(b.box) == String(picked.box));
    marks.replaceChildren(...all.map(b => {
      const mark = outline(b.box, colourOf(b.label), b.status);
      mark.append(shape("title", {}, b.label));
      return mark;
    }));
    if (data.cell) marks.prepend(
      shape("path", { class: "outside", d: [data.frame, data.cell].map(([a, b, c, d]) => `M${a} ${b}H${c}V${d}H${a}Z`).join("") }),
      outline(data.cell, "white", "cell"),
    );
    accept.disabled = !["unreviewed", "rejected"].includes(picked?.status) && !same(picked, fresh);
    reject.disabled = !picked || picked.status == "rejected";
    name.disabled = remove.disabled = !picked;
    const state = { unreviewed: "a detection that you have not reviewed", rejected: "rejected" }[picked?.status] ?? "your label";
    const help = same(picked, fresh)
      ? [el("b", {}, picked.label), ": saved. Accept it or click the next object; drag its handles to correct it, or delete it."]
      : picked
      ? [el("b", {}, picked.status == "rejected" ? picked.was ?? picked.label : picked.label), `: ${state}. Drag it or its handles to correct it.`]
      : ["Click an object or drag around it to label it; hold Shift to click inside a box. Click a box to pick it. Detections are dashed, and your labels are solid. Scroll to zoom; drag with the right button to pan. ", data.note];
    hint.replaceChildren(...help, unsaved.length + clicks.length ? " Saving…" : "");
    overlay();
  }

  return {
    close: () => [close(), clearTimeout(timer), removeEventListener("keyup", release)],
    update(component) {
      const before = data;
      ({ data, setStateValue: setState } = component);
      unsaved = unsaved.filter(({ number }) => !outbox.isSaved(number, data.saved));
      const answered = clicks.some(({ number }) => `${outbox.sender} ${number}` == data.clicked?.token);
      if (answered && !draft) picked = fresh = data.boxes.find(b => String(b.box) == String(data.clicked.box));
      clicks = clicks.filter(({ number }) => !outbox.isSaved(number, data.saved));
      field.offer(data.classes);
      if (before?.start != data.start) {
        [unsaved, clicks, view] = [[], [], data.view];
        if (data.name) field.input.value = data.name;
        picked = data.boxes.find(b => String(b.box) == String(data.pick));
        stage.setAttribute("viewBox", viewBox(view));
        backdrop.replaceChildren(picture(data.picture, data.window));
        show(view);
      }
      if (before?.picture != data.picture) sharp.replaceChildren(picture(data.picture, data.window));
      refresh();
    },
  };
});
