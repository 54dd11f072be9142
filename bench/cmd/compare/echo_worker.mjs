// A worker that returns each task's input.
import { serve } from "rostrum";

serve(async (task) => task.input);
