// Crops to tick, and the buttons that name the ticked ones.

export default widget(root => {
  const unticked = (window.hyrsUnticked ??= new Set()); // Outlives a change of group or page.
  let data, trigger, sent = 0, shown;
  const idOf = crop => JSON.stringify([data.project, crop.image, crop.box]);
  const ticked = () => data.crops.filter(crop => !unticked.has(idOf(crop)));

  const field = classField(true);
  const label = button("", "", () => save(field.name()), "primary");
  const reject = button("Not an object", "", () => save(NOT_AN_OBJECT));
  const all = el("button", { className: "quiet" });
  const grid = el("div", { className: "crops" });
  root.append(el("div", { className: "bar" }, ...field.nodes, label, reject, all), grid);
  field.input.addEventListener("input", refresh);
  all.onclick = () => {
    const some = ticked().length > 0;
    for (const crop of data.crops) some ? unticked.add(idOf(crop)) : unticked.delete(idOf(crop));
    refresh();
  };

  function save(name) {
    const rows = ticked().map(({ image, box }) => ({ image, box, label: UNKNOWN }));
    sent = outbox.send({ project: data.project, do: "rule", rows, name, announce: true });
    refresh();
  }

  function tile(crop) {
    const box = el("input", { type: "checkbox", ariaLabel: "Include" });
    box.onchange = () => {
      box.checked ? unticked.delete(idOf(crop)) : unticked.add(idOf(crop));
      refresh();
    };
    const tools = Object.entries(data.tools).map(([tool, [sign, title]]) => {
      const onclick = () => trigger("tool", { tool, image: crop.image, box: crop.box });
      return el("button", { title, ariaLabel: title, onclick }, sign);
    });
    const view = shape("svg", { viewBox: viewBox(crop.close) }, picture(crop.picture, crop.window));
    view.append(outline(crop.box, crop.colour));
    const caption = crop.caption ? [el("span", { className: "tag" }, crop.caption)] : [];
    const face = el("label", { title: crop.image }, view, box, ...caption);
    return el("div", { className: "crop" }, face, el("div", { className: "tools" }, ...tools));
  }

  function refresh() {
    const count = ticked().length, busy = !outbox.isSaved(sent, data.saved);
    label.firstChild.textContent = `Label ${count}`;
    label.disabled = busy || !count || !field.name();
    reject.disabled = busy || !count;
    all.textContent = count ? "Untick all" : "Tick all";
    data.crops.forEach((crop, number) => {
      const on = !unticked.has(idOf(crop)), node = grid.children[number];
      node.querySelector("input").checked = on;
      node.classList.toggle("off", !on);
    });
  }

  return {
    update(component) {
      ({ data, setTriggerValue: trigger } = component);
      field.offer(data.classes);
      if (shown != (shown = JSON.stringify(data.crops.map(crop => [idOf(crop), crop.caption]))))
        grid.replaceChildren(...data.crops.map(tile));
      refresh();
    },
  };
});
