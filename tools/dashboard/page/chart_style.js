import { colour } from "./dom.js";

// Even a hidden legend has inline styles, which the page forbids.
Dygraph.PLUGINS = Dygraph.PLUGINS.filter((plugin) => plugin !== Dygraph.Plugins.Legend);

/** What all charts share. @returns {ChartOptions} */
export function chartStyle() {
  return {
    highlightCircleSize: 0,
    interactionModel: Dygraph.nonInteractiveModel,
    xRangePad: 6,
    gridLineColor: colour("line"),
    axisLineColor: colour("line"),
    axisLabelFontSize: 11,
  };
}
