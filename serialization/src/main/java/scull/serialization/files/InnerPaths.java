package scull.serialization.files;

import com.google.common.base.Splitter;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;

/** Judges the paths that manifests hold, none of which may lead out of the manifest's folder. */
public final class InnerPaths {
  private InnerPaths() {}

  /** Whether it is relative, and each of its parts is a name: not empty, a dot or two dots. */
  public static boolean staysInside(String path) {
    for (String part : Splitter.on('/').split(path)) {
      if (part.isEmpty() || part.equals(".") || part.equals("..")) {
        return false;
      }
    }
    try {
      return !Path.of(path).isAbsolute();
    } catch (InvalidPathException e) {
      return false;
    }
  }
}
