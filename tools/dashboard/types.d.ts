// What the page reads of the API; openapi.json describes all of it.

/** The chart library comes as a plain script. */
declare const Dygraph: typeof import("dygraphs").default &
  { nonInteractiveModel: object; PLUGINS: unknown[]; Plugins: { Legend: unknown } };
type Dygraph = import("dygraphs").default;
type ChartOptions = import("dygraphs").dygraphs.Options;
type ChartArea = import("dygraphs").dygraphs.Area;

type Tone = "good" | "idle" | "warn" | "bad";

/** Seconds, mean ms, most ms, late frames, dropped frames. */
type HistoryPoint = [number, number | null, number | null, number, number];

interface Part {
  name: string;
  kind: string;
  recent_ms: number;
  mean_ms: number;
  max_ms: number;
}

interface Scan {
  id: number;
  name: string;
  state: "starting" | "running" | "finished" | "failed";
  error: string | null;
  failure: string | null;
  protocol: string;
  settings: Record<string, string>;
  points?: string[];
  changeable: string[];
  admitted: boolean;
  started: string;
  devices: number[];
  matrix: [number, number] | null;
  series: { slice: number; contrast: number; set: number }[];
  ended: string | null;
  period_ms: number | null;
  deadline_ms: number | null;
  frames: Record<"received" | "on_time" | "late" | "dropped" | "cut" | "unsent", number>;
  dropped_by_cause: Record<string, number>;
  latency_ms: Record<"median" | "p99" | "p999" | "max", number> | null;
  lookahead?: { frames: number; mean_ms: number | null; max_ms: number | null } | null;
  timing: {
    verdict: "waiting" | "on_time" | "missing" | "silent" | "unsent" | "no_deadline";
    summary: string;
    reason: string | null;
    frames_per_second: number;
    parts: Part[];
  };
  recording: { file: string; state: string; error: string | null } | null;
  notes: string[];
  outputs?: { name: string; kind: "image" | "row" }[];
  last_minute?: HistoryPoint[];
}

/** In the image's own units. */
type GreyWindow = { level: number; width: number };

interface Quantity {
  units: string;
  signed: boolean;
  anatomy: boolean;
}

interface Pose {
  trust: "searching" | "trusted" | "stale" | "lost";
  age_ms: number | null;
}

interface Preview {
  frame: number;
  isHeld: boolean;
  pose: Pose | null;
  aspect: number;
  width: number;
  height: number;
  least: number;
  most: number;
  window: GreyWindow;
  greys: Uint16Array;
  quantity: Quantity | null;
  anatomy: Uint8Array | null;
  contours: Contours;
}

interface Contour {
  name: string;
  closed: boolean;
  points: (number | null)[][];
}

interface Contours {
  matrix: [number, number];
  contours: Contour[];
  missing: string[];
  applies: boolean;
}

interface Curve {
  output: string;
  name: string;
  unit: string;
  values: (number | null)[];
}

interface Curves {
  frames: number[];
  seconds: (number | null)[];
  curves: Curve[];
}

interface TimelineRow {
  name: string;
  kind: string;
  /** Begin in ms, end in ms, whether it is late. */
  spans: [number, number, boolean][];
}

interface Timeline {
  begin_ms: number;
  end_ms: number;
  rows: TimelineRow[];
}

interface WorstFrame {
  frame: number;
  outcome: string;
  cut: boolean;
  latency_ms: number;
  deadline_ms: number | null;
  parts: { name: string; kind: string; ms: number }[];
  trace: object;
  timeline: Timeline;
}

interface Device {
  index: number;
  name: string;
  error: string | null;
  scans: number;
  shared: boolean;
  load: { frames: number; jobs: number };
  memory_bytes: { scans: number; jobs: number; capacity: number };
  timeline: Timeline;
}

interface Job {
  id: string;
  kind: string | null;
  state: "waiting" | "running" | "done" | "failed" | "cancelled";
  error: string | null;
  progress: number;
  scan: number | null;
  frame: number | null;
  submitted: string | null;
  has_result: boolean;
  display: { volume: boolean; downloads: string[]; key: { text: string; colour: string }[]; summary: JobSummary };
}

type JobSummary = Record<"brief" | "details" | "verdict" | "flaw", string>;

type DeliveryState = "waiting" | "sent" | "held" | "refused" | "failed";

interface Destination {
  name: string;
  automatic: string[];
  error: string | null;
  deliveries: Record<DeliveryState, number>;
}

interface Delivery {
  destination: string;
  state: DeliveryState;
  sent_files: number;
  text: string | null;
  comment: string | null;
}

interface Export {
  id: string;
  kind: "scan" | "volume" | null;
  scan: number | null;
  name: string;
  has_patient_id: boolean;
  created: string;
  files: number;
  note: string | null;
  open: boolean;
  deliveries: Delivery[];
}

interface Alarm {
  time: string;
  kind: string;
  scan: number | null;
  text: string;
}

interface Overview {
  version: string;
  started: string;
  scans: Scan[];
  ended_scans: number;
  devices: Device[];
  alarms: Alarm[];
  jobs: Job[];
  destinations: Destination[];
  exports: Export[];
  inputs: { ingest: string; mrd_port: number; needs_keys: boolean };
}
