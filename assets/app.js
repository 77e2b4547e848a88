// What every page needs, and Streamlit does not do.

const ACTING_BUTTONS = "[data-testid$=FormSubmit], [data-testid=stBaseButton-primary]";

function onClick(event) {
  // A double click would act twice, and the second answer would hide the first, such as a new token's secret.
  if (event.detail > 1 && event.target.closest(ACTING_BUTTONS)) {
    event.preventDefault();
    event.stopPropagation();
  }
  // On a phone the menu would go on covering the page that was chosen from it.
  if (event.target.closest("[data-testid=stSidebarNavLink]")) {
    setTimeout(() => document.querySelector("[data-testid=stSidebarCollapseButton] button")?.click());
  }
}

export default function () {
  document.addEventListener("click", onClick, true);
  return () => document.removeEventListener("click", onClick, true);
}
