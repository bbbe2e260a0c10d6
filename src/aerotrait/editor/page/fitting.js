// The Fit button, and trying the places between which a fit could not choose.

import { setTool, tool } from "./dragging.js";
import { byId, element } from "./elements.js";
import { shownView } from "./pictures.js";
import { act, onState } from "./session.js";

const form = byId("fitting"), choices = byId("choices");
// The choices stand for as long as nothing else is done.
let trying = false, revision = null;

async function fit(details) {
  const answer = await act("fit", details, "Fitting …");
  if (!answer.error) {
    // A corner that is touched now would undo the fit.
    if (tool() === "corners") setTool("map");
    byId("drawing").open = false;
  }
  revision = answer.state?.revision;
  return answer;
}

function offer(names, details) {
  let tried = false;
  choices.replaceChildren(...names.map((choose) => {
    const onclick = async () => {
      if (trying) return;
      trying = true;
      if (tried) act("undo");
      tried = !(await fit({ ...details, choose })).error;
      trying = false;
    };
    return element("button", `Try ${choose}`, { onclick });
  }));
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const { flight, key } = shownView();
  const within_m = form.elements.within.value || null, crop_rows = byId("crop-rows").value || null;
  const details = { flight, key, within_m, crop_rows };
  offer((await fit(details)).choices ?? [], details);
};

onState((state) => trying || state.revision === revision || choices.replaceChildren());
