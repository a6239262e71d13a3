// A button on a Leaflet map that lets the user click a polygon's corners. streamlit-folium reports it.
(map => {
  const START = "Draw an area", NEAR = 10, frame = map.getContainer();
  const line = L.polygon([], { color: "#FFE100", weight: 2, dashArray: "6 4", interactive: false });
  const first = L.circleMarker([0, 0], { color: "#FFE100", radius: 6, interactive: false });
  const button = L.DomUtil.create("button", "leaflet-bar draw");
  let corners = null;

  const isNear = (corner, event) => corner && map.latLngToContainerPoint(corner).distanceTo(event.containerPoint) < NEAR;

  function show(now) {
    corners = now;
    frame.classList.toggle("drawing", Boolean(corners));
    button.textContent = !corners ? START : corners.length < 3 ? "Click each corner · Cancel" : "Finish";
    if (!corners?.length) return [line, first].forEach(layer => layer.remove());
    line.setLatLngs(corners).addTo(map);
    first.setLatLng(corners[0]).addTo(map);
  }

  function finish() {
    if (corners.length >= 3) {
      const layer = L.polygon(corners);
      layer.feature = { type: "Feature", properties: { drawn: Date.now() } };
      map.fire("draw:created", { layer, layerType: "polygon" });
    }
    show(null);
    setTimeout(() => corners || map.doubleClickZoom.enable(), 500); // The last click may be half of a double one.
  }

  button.onclick = () => (corners ? finish() : [map.doubleClickZoom.disable(), show([])]);
  map.on("click", event => {
    if (!corners) return;
    if (!isNear(corners[0], event) && !isNear(corners.at(-1), event)) show([...corners, event.latlng]);
    else if (corners.length >= 3) finish();
  });
  map.on("mousemove", event => corners?.length && line.setLatLngs([...corners, event.latlng]));
  document.addEventListener("keydown", ({ key }) => {
    if (corners && key === "Backspace") show(corners.slice(0, -1));
    if (corners && key === "Escape") [(corners = []), finish()];
  });

  const control = L.control({ position: "topright" });
  control.onAdd = () => button;
  control.addTo(map);
  L.DomEvent.disableClickPropagation(button);
  L.DomUtil.create("style", "", document.head).textContent = `
    button.draw { background: white; color: #222; font: 13px sans-serif; padding: 6px 10px; cursor: pointer }
    .drawing { cursor: crosshair !important }
    .drawing path { pointer-events: none !important }`;
  show(null);
})
