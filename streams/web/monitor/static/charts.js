// Draws curves over time with Chart.js, and marks moments on them.
import { percent, when } from "./words.js";

const charts = new Map();
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const FORMATS = { second: "HH:mm:ss", minute: "HH:mm", hour: "d MMM HH:mm", day: "d MMM" };

// A mark is a line at its time. One that began earlier also shades the time between.
const marking = {
  id: "marks",
  beforeDatasetsDraw({ ctx, chartArea: area, scales: { x } }, _, { marks = [] }) {
    const labelled = {}; // by row, how far the labels have reached
    ctx.save();
    ctx.font = `600 11px ${Chart.defaults.font.family}`;
    for (const { time, began = time, label, tone, low } of marks) {
      if (time < x.min || time > x.max) continue;
      const [from, at] = [Math.max(began, x.min), time].map((it) => x.getPixelForValue(it));
      ctx.fillStyle = colour(tone);
      ctx.globalAlpha = 0.14;
      ctx.fillRect(from, area.top, at - from, area.height);
      ctx.globalAlpha = low ? 0.45 : 0.9;
      ctx.fillRect(at - 0.5, area.top, 1, area.height);
      const width = ctx.measureText(label).width;
      const left = at + 4 + width > area.right ? at - 4 - width : at + 4;
      if (left > (labelled[low] ?? 0)) {
        ctx.globalAlpha = 1;
        ctx.fillText(label, left, low ? area.bottom - 5 : area.top + 11);
        labelled[low] = left + width;
      }
    }
    ctx.restore();
  },
};

export function draw(id, curves, lines, format, marks = []) {
  if (!charts.has(id)) charts.set(id, new Chart(id, { type: "line", plugins: [marking] }));
  const chart = charts.get(id);
  const axis = { grid: { color: colour("line") }, border: { display: false } };
  const ticks = { color: colour("quiet"), maxRotation: 0, autoSkipPadding: 28 };
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  chart.data.labels = curves.times;
  chart.data.datasets = lines.map(({ name, label, tone, dashed }) => ({
    label,
    data: curves.values[name],
    borderColor: colour(tone),
    backgroundColor: colour(tone),
    borderWidth: dashed ? 1.5 : 2.2,
    borderDash: dashed ? [5, 3] : [],
    pointRadius: curves.times.length < 3 ? 3 : 0,
    spanGaps: true,
  }));
  chart.options = {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false },
    scales: {
      x: {
        ...axis,
        type: "time",
        min: Math.min(curves.times[0] ?? Infinity, curves.end - 60_000),
        max: curves.end,
        time: { displayFormats: FORMATS },
        grid: { display: false },
        ticks,
      },
      y: {
        ...axis,
        beginAtZero: true,
        suggestedMax: format === percent ? 0.1 : 5,
        ticks: { ...ticks, autoSkipPadding: 3, maxTicksLimit: 6, callback: (it) => format(it) },
      },
    },
    plugins: {
      legend: { display: false },
      marks: { marks },
      tooltip: {
        callbacks: {
          title: ([point]) => when(point.parsed.x),
          label: (point) => ` ${point.dataset.label}: ${format(point.parsed.y)}`,
        },
      },
    },
  };
  chart.update();
}
