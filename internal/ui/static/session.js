// Signing in and out, acknowledging and silencing.
"use strict";

/** @param {string} id */
const fieldValue = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id)).value;

/**
 * What the forms do, by their ID.
 * @type {Record<string, (form: HTMLFormElement) => Promise<void>>}
 */
const forms = {
  async "sign-in"(form) {
    await callAPI("POST", "session", { name: fieldValue("name"), token: fieldValue("token") });
    const next = pageURL(form.dataset.next ?? "./");
    readOnArrival(next);
    location.replace(next);
  },

  async "silence-incident"(form) {
    await callAPI("POST", "silences", Object.fromEntries(new FormData(form)));
    dialog.close();
    await refresh();
  },

  async "silence-form"(form) {
    const fields = new FormData(form);
    /** @param {string} name */
    const list = (name) => fields.getAll(name).filter(Boolean);
    const reply = await callAPI("POST", "silences", {
      queues: list("queues"), rules: list("rules"), owners: list("owners"), cluster: list("cluster"),
      for: fields.get("for"), reason: fields.get("reason"),
    });
    /** @type {{matches: number}} */
    const { matches } = await reply.json();
    form.reset();
    showInForm(form, "status", `Added. It covers ${plural(matches, "finding")} now.`);
    await refresh();
  },
};

/**
 * @param {HTMLFormElement} form
 * @param {"alert" | "status"} role
 * @param {string} text
 */
function showInForm(form, role, text) {
  for (const place of form.querySelectorAll("[role]")) fill(place, place.getAttribute("role") === role && text);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !Object.hasOwn(forms, form.id)) return;
  event.preventDefault();
  actOnce(form, () => forms[form.id](form), (text) => showInForm(form, "alert", text));
});

actions["sign-out"] = async () => {
  await callAPI("DELETE", "session");
  location.reload();
};

actions.acknowledge = async (pressed) => {
  const heading = pressed.closest("article")?.querySelector("a");
  await callAPI("POST", "acknowledge", { subject: encodedData(pressed, "incident").key });
  heading?.focus({ preventScroll: true }); // the button goes away
  await refresh();
};

actions.silence = (pressed) => {
  const { key, name } = encodedData(pressed, "incident");
  const reason = element("input", { name: "reason", required: "", autocomplete: "off" });
  showDialog(`Silence ${name}`, element("form", { class: "fields", id: "silence-incident", method: "post" },
    element("input", { type: "hidden", name: "subject", value: key }),
    element("label", {}, "Reason", reason),
    element("label", {}, "Duration", element("input", { name: "for", value: "2h", required: "", autocomplete: "off" }),
      element("small", {}, "For example 30m, 2h or 1d. Nobody is notified during that time.")),
    element("p", { class: "failure", role: "alert" }),
    buttons(element("button", { class: "primary" }, "Silence"), closeButton("Cancel"))));
  reason.focus();
};

actions["end-silence"] = async (pressed) => {
  await callAPI("DELETE", `silences/${encodeURIComponent(pressed.dataset.silence ?? "")}`);
  document.getElementById("main")?.focus({ preventScroll: true }); // the row goes away
  await refresh();
};
