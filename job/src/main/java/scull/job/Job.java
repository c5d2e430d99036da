package scull.job;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import java.nio.file.Path;
import scull.job.runtime.Traffic;
import scull.job.tables.JobPaths;
import scull.passes.Role;
import scull.plan.Plan;

/**
 * A parameter-server job, ready to be written and run.
 *
 * @param files the content of its folder, by relative path, but for the given starting values
 */
public record Job(
    Plan plan, ImmutableList<Role> roles, ImmutableMap<String, ByteString> files, Traffic traffic) {
  /** Writes the folder whole or not at all. It replaces only an earlier job of Scull's. */
  public void write(Path folder) {
    JobFolder.write(folder, files, JobPaths.givenValues(plan));
  }
}
