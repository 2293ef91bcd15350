// Turns a preview's 16-bit pixels into greys, or a quantity's into colours.

const WHITE = 65535;
/** Both run from dark to light with the size of a value, and differ in hue for any colour vision. */
const WARM = [[120, 0, 0], [230, 40, 0], [255, 150, 0], [255, 245, 130]];
const COLD = [[0, 20, 130], [0, 90, 240], [0, 185, 255], [175, 245, 255]];
/** Between these shares of the scale, the colour comes to cover what lies under it. */
const [CLEAR, OPAQUE] = [0.03, 0.15];
const STEPS = 256;
/** The anatomy is dimmed, so that the lightest colours stand out from it. */
const ANATOMY_GAIN = 0.75;
/** Between these greys of the anatomy, a pixel comes to have a signal. */
const [AIR_GREY, TISSUE_GREY] = [14, 32];
const STRIPE_GREY = 28;

/** @param {number} value @param {number} start @param {number} end */
function shareOfWay(value, start, end) {
  return Math.min(Math.max((value - start) / (end - start), 0), 1);
}

/** Returns red, green, blue, and the opacity from 0 to 1. @param {number} share of the scale, from −1 to 1 */
function colourAt(share) {
  const stops = share < 0 ? COLD : WARM;
  const place = Math.abs(share) * (stops.length - 1);
  const first = Math.min(Math.floor(place), stops.length - 2);
  const colour = stops[first].map((part, index) => part + (place - first) * (stops[first + 1][index] - part));
  return [...colour, shareOfWay(Math.abs(share), CLEAR, OPAQUE)];
}

const COLOURS = Array.from({ length: 2 * STEPS + 1 }, (_, place) => colourAt(place / STEPS - 1));

/** Returns the scale's colours as a CSS image. @param {boolean} isSigned */
export function scaleGradient(isSigned) {
  const stops = COLOURS.slice(isSigned ? 0 : STEPS).filter((_, place) => place % 8 === 0);
  return `linear-gradient(to right, ${stops.map(([r, g, b, opacity]) => `rgb(${r} ${g} ${b} / ${opacity})`)})`;
}

/** @param {Preview} preview @param {GreyWindow} shown */
export function paintGreys({ greys, width, height, least, most }, shown) {
  const perUnit = shown.width > 0 ? 255 / shown.width : 0;
  const gain = (perUnit * (most - least)) / WHITE;
  const offset = perUnit * (least - shown.level + shown.width / 2);
  const picture = new ImageData(width, height);
  const bytes = picture.data;
  for (let pixel = 0; pixel < greys.length; ++pixel) {
    bytes[4 * pixel] = bytes[4 * pixel + 1] = bytes[4 * pixel + 2] = gain * greys[pixel] + offset;
    bytes[4 * pixel + 3] = 255;
  }
  return picture;
}

/**
 * A pixel without a value is hatched, so that it does not pass for one that has not changed.
 * @param {Preview} preview @param {number} fullScale @param {Uint8Array | null} anatomy
 */
export function paintQuantity({ greys, width, height, least, most }, fullScale, anatomy) {
  const picture = new ImageData(width, height);
  const bytes = picture.data;
  // An image that masks nothing itself has noise in the air, which would outshine the body.
  const signal = greys.includes(0) ? null : anatomy;
  const stripe = Math.ceil(width / 128);
  for (let pixel = 0; pixel < greys.length; ++pixel) {
    const under = anatomy ? ANATOMY_GAIN * anatomy[pixel] : 0;
    if (greys[pixel] === 0) {
      const isStripe = Math.floor(((pixel % width) + Math.floor(pixel / width)) / stripe) % 3 === 0;
      bytes.fill(isStripe ? STRIPE_GREY + under / 4 : under, 4 * pixel, 4 * pixel + 3);
    } else {
      const share = (least + ((most - least) * greys[pixel]) / WHITE) / fullScale;
      const colour = COLOURS[Math.round(STEPS * (1 + Math.min(Math.max(share, -1), 1)))];
      const opacity = colour[3] * (signal ? shareOfWay(signal[pixel], AIR_GREY, TISSUE_GREY) : 1);
      for (let part = 0; part < 3; ++part) bytes[4 * pixel + part] = under + opacity * (colour[part] - under);
    }
    bytes[4 * pixel + 3] = 255;
  }
  return picture;
}
