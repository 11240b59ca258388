// Numbers spelt as Python spells them, so that the page agrees with itself and the command line.

const DIGITS = 5;

// As format_value in formatting.py. JavaScript would round a tie up, and Python to the even digit.
function roundedText(number) {
  const [mantissa, power] = number.toExponential(40).split("e");
  const [, kept] = mantissa.match(/^(-?\d\.\d{3}[02468])50*$/) ?? [];
  return spell(Number(kept ? `${kept}e${power}` : number.toPrecision(DIGITS)), DIGITS);
}

// As repr, and so as a trial receives it.
function floatText(number) {
  const text = spell(number, 16);
  return /[.e]/.test(text) ? text : `${text}.0`;
}

function spell(number, mostDigits) {
  const [mantissa, power] = number.toExponential().split("e");
  if (power >= -4 && power < mostDigits) return String(number);
  return `${mantissa}e${power[0]}${power.slice(1).padStart(2, "0")}`;
}
