// Carries the other widgets' edits to the server. It is on every page.

export default ({ data, setStateValue }) => {
  outbox.connect(post => setStateValue("post", post), data.saved);
};
